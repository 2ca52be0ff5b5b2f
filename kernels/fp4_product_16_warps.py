"""Multiplies packed fp4 by scaled fp8, with 16 warps."""
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def fp4_product(a, b, scales, out):
    i = tl.arange(0, 64)
    left = tl.load(a + i[:, None] * 16 + tl.arange(0, 16)[None, :])
    right = tl.load(b + tl.arange(0, 32)[:, None] * 64 + i[None, :])
    out.store([0, 0], tl.dot_scaled(left, None, "e2m1", right, tl.load(scales + i[:, None]), "e5m2"))


a = torch.full((64, 16), 0x22, dtype=torch.uint8, device="cuda")  # Two ones in each byte.
b = torch.ones(32, 64, device="cuda").to(torch.float8_e5m2)
scales = torch.full((64,), 127, dtype=torch.uint8, device="cuda")
out = torch.empty(64, 64, device="cuda")
fp4_product[(1,)](a, b, scales, TensorDescriptor.from_tensor(out, [64, 64]), num_warps=16)
assert (out == 32).all()
