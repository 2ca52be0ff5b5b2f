"""Multiplies two float32 factors of rank 8, as a sum of bfloat16 products."""
import torch
import triton
import triton.language as tl


@triton.jit
def rank_8_product(a, b, out):
    i, k = tl.arange(0, 16), tl.arange(0, 8)
    left = tl.load(a + i[:, None] * 8 + k[None, :])
    right = tl.load(b + k[:, None] * 16 + i[None, :])
    tl.store(out + i[:, None] * 16 + i[None, :], tl.dot(left, right, input_precision="bf16x3"))


a = (torch.arange(128, device="cuda") % 5).float().view(16, 8)
b = (torch.arange(128, device="cuda") % 3).float().view(8, 16)
out = torch.empty(16, 16, device="cuda")
rank_8_product[(1,)](a, b, out)
assert torch.equal(out, a @ b)
