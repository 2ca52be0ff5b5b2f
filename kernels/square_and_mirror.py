"""Arranges the first multiples of 3 in a square in any order, and stores that square and its transpose."""
import torch
import triton
import triton.language as tl


@triton.jit
def square_and_mirror(square, mirror):
    i = tl.arange(0, 32)
    tile = tl.reshape(tl.arange(0, 1024) * 3, [32, 32], can_reorder=True)
    tl.store(square + i[:, None] * 32 + i[None, :], tile)
    tl.store(mirror + i[:, None] + i[None, :] * 32, tile)


square = torch.empty(32, 32, dtype=torch.int32, device="cuda")
mirror = torch.empty_like(square)
square_and_mirror[(1,)](square, mirror)
assert torch.equal(mirror, square.T)
