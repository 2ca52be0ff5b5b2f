"""Squares a float32 matrix, in a cluster of two blocks."""
import torch
import triton
import triton.language as tl


@triton.jit
def square(x, out):
    i = tl.arange(0, 64)
    tile = i[:, None] * 64 + i[None, :]
    a = tl.load(x + tile)
    tl.store(out + tile, tl.dot(a, a))


x = torch.ones(64, 64, device="cuda")
out = torch.empty_like(x)
square[(1,)](x, out, num_ctas=2)
assert (out == 64).all()
