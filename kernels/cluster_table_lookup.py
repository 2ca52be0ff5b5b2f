"""Looks up rows of a small table with a gather, in a cluster of two blocks."""

import torch
import triton
import triton.language as tl


@triton.jit
def look_up(table, codes, out, R: tl.constexpr, C: tl.constexpr):
    tile = tl.arange(0, R)[:, None] * C + tl.arange(0, C)[None, :]
    tl.store(out + tile, tl.gather(tl.load(table + tile), tl.load(codes + tile), 0))


table = torch.randn(4, 16, device="cuda")
codes = torch.randint(0, 4, (4, 16), device="cuda", dtype=torch.int32)
out = torch.empty_like(table)
look_up[(1,)](table, codes, out, R=4, C=16, num_ctas=2)
assert torch.equal(out, table.gather(0, codes.long()))
