"""Multiplies a matrix by its own column maxima, in a cluster of two blocks."""

import torch
import triton
import triton.language as tl


@triton.jit
def peak_product(x, out):
    tile = tl.arange(0, 64)[:, None] * 16 + tl.arange(0, 16)[None, :]
    a = tl.load(x + tile)
    peaks = tl.broadcast_to(tl.max(a, 0)[None, :], (16, 16)).to(tl.float16)
    tl.store(out + tile, tl.dot(a, peaks))


x = (torch.arange(1024, device="cuda") % 7).half().view(64, 16)
out = torch.empty(64, 16, device="cuda")
peak_product[(1,)](x, out, num_ctas=2)
assert torch.equal(out, x.float() @ x.float().amax(0).expand(16, 16))
