"""Follows a chain of indices through a table, in a loop that is unrolled and pipelined."""

import torch
import triton
import triton.language as tl


@triton.jit
def follow(successors, out, steps):
    at = 0
    for _ in tl.range(steps, num_stages=2, loop_unroll_factor=3):
        at = tl.load(successors + at)
    tl.store(out, at)


successors = (torch.arange(16, dtype=torch.int32, device="cuda") + 3) % 16
out = torch.empty(1, dtype=torch.int32, device="cuda")
follow[(1,)](successors, out, 7)
assert out.item() == 21 % 16
