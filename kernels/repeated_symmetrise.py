"""Adds a matrix to its own transpose, several times over."""
import torch
import triton
import triton.language as tl


@triton.jit
def symmetrise(out, times):
    i = tl.arange(0, 16)
    tile = i[:, None] * 16 + i[None, :]
    total = tl.full((16, 16), 1, tl.float32)
    for _ in range(times):
        total += tl.trans(total)
    tl.store(out + tile, total)


out = torch.empty(16, 16, device="cuda")
symmetrise[(1,)](out, 2)
assert (out == 4).all()
