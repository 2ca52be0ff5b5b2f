"""Copies the first tile of a page, whose offset is spread over the tile and declared to be aligned."""
import torch
import triton
import triton.language as tl


@triton.jit
def copy_tile(x, out, page, page_size):
    i = tl.arange(0, 32)
    tile = i[:, None] * 32 + i[None, :]
    base = tl.multiple_of(tl.full([32, 32], page, tl.int32) * page_size, [16, 16])
    tl.store(out + tile, tl.load(x + base + tile))


x = torch.arange(3072, dtype=torch.int32, device="cuda")
out = torch.empty(1024, dtype=torch.int32, device="cuda")
copy_tile[(1,)](x, out, 2, 1024)
assert torch.equal(out, x[2048:])
