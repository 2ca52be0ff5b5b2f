"""Converts a float16 constant to bfloat16, and that to an integer."""
import torch
import triton
import triton.language as tl


@triton.jit
def recast(out):
    one = tl.full((1,), 1, tl.float16)
    tl.store(out + tl.arange(0, 1), one.to(tl.bfloat16).to(tl.int32))


out = torch.empty(1, dtype=torch.int32, device="cuda")
recast[(1,)](out)
assert out.item() == 1
