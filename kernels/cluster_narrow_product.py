"""Multiplies by a matrix four columns wide, in a cluster of two blocks."""
import torch
import triton
import triton.language as tl


@triton.jit
def narrow_product(out):
    i, j = tl.arange(0, 32), tl.arange(0, 4)
    ramp = tl.broadcast_to(i[:, None], (32, 32)).to(tl.float16)
    tl.store(out + i[:, None] * 4 + j[None, :], tl.dot(tl.trans(ramp), tl.full((32, 4), 1, tl.float16)))


out = torch.empty(32, 4, device="cuda")
for _ in range(20):
    narrow_product[(1,)](out, num_ctas=2)
    assert (out == 496).all()
