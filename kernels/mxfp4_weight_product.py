"""Multiplies bfloat16 activations by MXFP4 weights."""

import torch
import triton
import triton.language as tl


@triton.jit
def mxfp4_product(x, w, scales, out):
    rows, columns = tl.arange(0, 64)[:, None], tl.arange(0, 64)
    weights, weight_scales = tl.load(w + tl.arange(0, 32)[:, None] * 64 + columns), tl.load(scales + rows * 2 + tl.arange(0, 2))
    product = tl.dot_scaled(tl.load(x + rows * 64 + columns), None, "bf16", weights, weight_scales, "e2m1")
    tl.store(out + rows * 64 + columns, product)


torch.manual_seed(0)
FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
x, w, powers = torch.randint(-2, 3, (64, 64)).float(), torch.randint(0, 256, (32, 64)), torch.randint(0, 3, (64, 2))
values = FP4[torch.stack([w & 15, w >> 4], 1).flatten(0, 1)] * 2.0 ** powers.repeat_interleave(32, 1).T
out = torch.empty(64, 64, device="cuda")
mxfp4_product[(1,)](x.bfloat16().cuda(), w.to(torch.uint8).cuda(), (powers + 127).to(torch.uint8).cuda(), out)
torch.testing.assert_close(out.cpu(), x @ values, rtol=0, atol=0)
