"""Adds up the row maxima of four tiles."""
import torch
import triton
import triton.language as tl


@triton.jit
def sum_of_peaks(x, out, tiles, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)
    total = tl.zeros((R,), tl.float32)
    for t in range(tiles):
        total += tl.max(tl.load(x + t * R * C + r[:, None] * C + tl.arange(0, C)[None, :]), 1)
    tl.store(out + r, total)


x = torch.ones(4, 16, 256, device="cuda")
out = torch.empty(16, device="cuda")
sum_of_peaks[(1,)](x, out, 4, R=16, C=256)
torch.testing.assert_close(out, x.amax(2).sum(0))
