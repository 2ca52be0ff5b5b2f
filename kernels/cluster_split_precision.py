"""Multiplies float32 matrices as sums of bfloat16 products, in a cluster of two blocks."""
import torch
import triton
import triton.language as tl


@triton.jit
def precise_product(a, b, out):
    i, k = tl.arange(0, 64), tl.arange(0, 32)
    left = tl.load(a + i[:, None] * 32 + k[None, :])
    right = tl.load(b + k[:, None] * 64 + i[None, :])
    tl.store(out + i[:, None] * 64 + i[None, :], tl.dot(left, right, input_precision="bf16x6"))


a, b = torch.ones(64, 32, device="cuda"), torch.ones(32, 64, device="cuda")
out = torch.empty(64, 64, device="cuda")
precise_product[(1,)](a, b, out, num_ctas=2)
assert (out == 32).all()
