"""Finds the flat position of the largest element of a column-major tile."""
import torch
import triton
import triton.language as tl


@triton.jit
def flat_argmax(x, out):
    i = tl.arange(0, 32)
    tile = tl.load(x + i[:, None] + i[None, :] * 32)
    tl.store(out, tl.argmax(tl.reshape(tile, [1024]), 0))


x = torch.zeros(32, 32, device="cuda").T
x[5, 1] = 1
out = torch.empty(1, dtype=torch.int32, device="cuda")
flat_argmax[(1,)](x, out)
assert out.item() == 5 * 32 + 1
