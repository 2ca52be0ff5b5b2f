"""Writes each index of a tile to its own place, visiting the indices in any order."""
import torch
import triton
import triton.language as tl


@triton.jit
def iota(out):
    i = tl.arange(0, 32)
    index = tl.reshape(i[:, None] * 32 + i[None, :], [1024], can_reorder=True)
    tl.store(out + index, index)


out = torch.empty(1024, dtype=torch.int32, device="cuda")
iota[(1,)](out)
assert out.tolist() == list(range(1024))
