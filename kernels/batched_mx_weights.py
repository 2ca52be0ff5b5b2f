"""Multiplies a batch of bfloat16 activations by a batch of MXFP8 weights."""
import torch
import triton
import triton.language as tl


@triton.jit
def batched_product(x, w, scales, out):
    batch, i = tl.arange(0, 2)[:, None, None], tl.arange(0, 32)
    tile = batch * 1024 + i[None, :, None] * 32 + i[None, None, :]
    scale = tl.load(scales + batch * 32 + i[None, :, None])
    tl.store(out + tile, tl.dot_scaled(tl.load(x + tile), None, "bf16", tl.load(w + tile), scale, "e4m3"))


x = torch.ones(2, 32, 32, dtype=torch.bfloat16, device="cuda")
w = torch.full((2, 32, 32), 0x38, dtype=torch.uint8, device="cuda")  # 1.0
scales = torch.full((2, 32, 1), 128, dtype=torch.uint8, device="cuda")  # 2.0
out = torch.empty(2, 32, 32, device="cuda")
batched_product[(1,)](x, w, scales, out)
assert (out == 64).all()
