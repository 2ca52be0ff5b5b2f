"""Keeps row totals that halve before each tile is added."""
import torch
import triton
import triton.language as tl


@triton.jit
def decayed_totals(x, out, tiles, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)
    total = tl.zeros((R,), tl.float32)
    for t in range(tiles):
        total = total * 0.5 + tl.sum(tl.load(x + t * R * C + r[:, None] * C + tl.arange(0, C)[None, :]), 1)
    tl.store(out + r, total)


x = torch.ones(2, 16, 256, device="cuda")
out = torch.empty(16, device="cuda")
decayed_totals[(1,)](x, out, 2, R=16, C=256)
assert (out == 384).all()
