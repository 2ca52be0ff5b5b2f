"""Triton releases, and the worker processes that hold them."""
