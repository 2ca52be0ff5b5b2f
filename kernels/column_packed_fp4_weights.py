"""Multiplies bfloat16 activations by MXFP4 weights that are packed two columns to a byte."""
import torch
import triton
import triton.language as tl


@triton.jit
def packed_product(x, w, scales, out):
    i = tl.arange(0, 32)
    tile = i[:, None] * 32 + i[None, :]
    weights = tl.load(w + i[:, None] * 16 + tl.arange(0, 16)[None, :])
    scale = tl.load(scales + i[:, None])
    tl.store(out + tile, tl.dot_scaled(tl.load(x + tile), None, "bf16", weights, scale, "e2m1", rhs_k_pack=False))


x = torch.ones(32, 32, dtype=torch.bfloat16, device="cuda")
w = torch.full((32, 16), 0x42, dtype=torch.uint8, device="cuda")  # 1.0 and 2.0
scales = torch.full((32, 1), 127, dtype=torch.uint8, device="cuda")
out = torch.empty(32, 32, device="cuda")
packed_product[(1,)](x, w, scales, out)
assert out.tolist() == [[32, 64] * 16] * 32
