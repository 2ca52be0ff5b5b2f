"""Multiplies a batch of MXFP8 activations by a batch of bfloat16 weights."""
import torch
import triton
import triton.language as tl


@triton.jit
def batched_product(x, scales, w, out):
    batch, i = tl.arange(0, 2)[:, None, None], tl.arange(0, 32)
    tile = batch * 1024 + i[None, :, None] * 32 + i[None, None, :]
    scale = tl.load(scales + batch * 32 + i[None, :, None])
    tl.store(out + tile, tl.dot_scaled(tl.load(x + tile), scale, "e4m3", tl.load(w + tile), None, "bf16"))


x = torch.full((2, 32, 32), 0x38, dtype=torch.uint8, device="cuda")  # 1.0
scales = torch.full((2, 32, 1), 128, dtype=torch.uint8, device="cuda")  # 2.0
w = torch.ones(2, 32, 32, dtype=torch.bfloat16, device="cuda")
out = torch.empty(2, 32, 32, device="cuda")
batched_product[(1,)](x, scales, w, out)
assert (out == 64).all()
