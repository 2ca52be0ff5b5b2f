"""Squares each element by mapping a function that is not inlined."""
import torch
import triton
import triton.language as tl


@triton.jit(noinline=True)
def square(value):
    return value * value


@triton.jit
def squares(x, out):
    i = tl.arange(0, 128)
    tl.store(out + i, tl.map_elementwise(square, tl.load(x + i)))


x = torch.arange(128, dtype=torch.int32, device="cuda")
out = torch.zeros_like(x)
squares[(1,)](x, out)
assert torch.equal(out, x * x)
