"""Adds a vector atomically if a flag is set, and then stores the old totals in its place."""
import torch
import triton
import triton.language as tl


@triton.jit
def add_if(x, totals, out, flag):
    i = tl.arange(0, 512)
    value = tl.load(x + i)
    if flag:
        value = tl.atomic_add(totals + i, value)
    tl.store(out + i, value)


x = torch.ones(512, device="cuda")
totals, out = torch.zeros_like(x), torch.empty_like(x)
add_if[(1,)](x, totals, out, 2)
assert (totals == 1).all() and (out == 0).all()
