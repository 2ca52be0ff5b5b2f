"""Prints a counter after a label that holds a percent sign, and increments it."""
import torch
import triton
import triton.language as tl


@triton.jit
def report(counter, out):
    value = tl.load(counter)
    tl.device_print("50% done", value)
    tl.store(out, value + 1)


counter = torch.tensor([7], dtype=torch.int32, device="cuda")
out = torch.zeros_like(counter)
report[(1,)](counter, out, num_warps=1)  # prints "50% done: 7"
assert out.item() == 8
