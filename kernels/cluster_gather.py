"""Reverses a vector with a gather, in a cluster of two blocks."""
import torch
import triton
import triton.language as tl


@triton.jit
def reverse(x, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.gather(tl.load(x + i), N - 1 - i, 0))


x = torch.arange(256.0, device="cuda")
out = torch.empty_like(x)
reverse[(1,)](x, out, N=256, num_ctas=2)
assert torch.equal(out, x.flip(0))
