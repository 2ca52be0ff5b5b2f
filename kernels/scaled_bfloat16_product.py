"""Multiplies two bfloat16 matrices that both have block scales."""
import torch
import triton
import triton.language as tl


@triton.jit
def scaled_product(a, b, scales, out):
    m, i = tl.arange(0, 128), tl.arange(0, 32)
    left = tl.load(a + m[:, None] * 32 + i[None, :])
    right = tl.load(b + i[:, None] * 32 + i[None, :])
    product = tl.dot_scaled(left, tl.load(scales + m[:, None]), "bf16", right, tl.load(scales + i[:, None]), "bf16")
    tl.store(out + m[:, None] * 32 + i[None, :], product)


a = (torch.arange(4096, device="cuda") % 3).bfloat16().view(128, 32)
b = (torch.arange(1024, device="cuda") % 5).bfloat16().view(32, 32)
scales = (128 + torch.arange(128, device="cuda") % 2).to(torch.uint8).view(128, 1)
factors = 2.0 ** (scales.float() - 127)
out = torch.empty(128, 32, device="cuda")
scaled_product[(1,)](a, b, scales, out)
assert torch.equal(out, (a.float() * factors) @ (b.float() * factors[:32].T))
