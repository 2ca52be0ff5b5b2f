"""Runs binaries through the CUDA driver, with no Triton."""
