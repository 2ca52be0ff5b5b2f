"""Calls a function that is not inlined and multiplies a matrix by its column maxima, in a cluster of two blocks."""
import torch
import triton
import triton.language as tl


@triton.jit(noinline=True)
def store_product(x, out):
    i, j = tl.arange(0, 64), tl.arange(0, 16)
    a = tl.load(x + i[:, None] * 16 + j[None, :])
    peaks = tl.broadcast_to(tl.max(a, 0)[None, :], (16, 16)).to(tl.float16)
    tl.store(out + i[:, None] * 16 + j[None, :], tl.dot(a, peaks))


@triton.jit
def product(x, out):
    store_product(x, out)


x = torch.ones(64, 16, dtype=torch.float16, device="cuda")
out = torch.empty(64, 16, device="cuda")
product[(1,)](x, out, num_ctas=2)
assert (out == 16).all()
