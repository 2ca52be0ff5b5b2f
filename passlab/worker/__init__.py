"""The only code that imports Triton, torch or CUDA. It runs in worker processes, never in the parent."""
