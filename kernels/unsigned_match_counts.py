"""Adds the match counts of two sets of 0/1 vectors to unsigned 32-bit totals."""
import torch
import triton
import triton.language as tl


@triton.jit
def add_matches(a, b, totals):
    i, k = tl.arange(0, 16), tl.arange(0, 32)
    matches = tl.dot(tl.load(a + i[:, None] * 32 + k[None, :]), tl.load(b + k[:, None] * 16 + i[None, :]))
    cells = totals + i[:, None] * 16 + i[None, :]
    tl.store(cells, tl.load(cells).to(tl.uint32) + matches.to(tl.uint32))


a = (torch.arange(512, device="cuda") % 3 > 0).to(torch.int8).view(16, 32)
b = (torch.arange(512, device="cuda") % 5 > 0).to(torch.int8).view(32, 16)
totals = 2**31 - 1 - torch.arange(256, device="cuda").view(16, 16) % 7
expected = totals + (a.float() @ b.float()).long()
add_matches[(1,)](a, b, totals)
assert torch.equal(totals, expected)
