"""Weights each element of one tile by the sum of a row of another, by broadcasting, multiplying and summing."""

import torch
import triton
import triton.language as tl


@triton.jit
def weigh(a, b, out, N: tl.constexpr):
    tile = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    terms = tl.load(a + tile)[:, :, None] * tl.load(b + tile)[None, :, :]
    tl.store(out + tile, tl.sum(terms, axis=2))


a = (torch.arange(256, device="cuda") % 7).float().reshape(16, 16)
b = (torch.arange(256, device="cuda") % 5).float().reshape(16, 16)
out = torch.empty_like(a)
weigh[(1,)](a, b, out, N=16)
torch.testing.assert_close(out, a * b.sum(1))
