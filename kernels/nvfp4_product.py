"""Multiplies two NVFP4 matrices, whose scales are fp8 and cover 16 elements each."""

import torch
import triton
import triton.language as tl


@triton.jit
def nvfp4_product(a, b, a_scales, b_scales, out):
    rows = tl.arange(0, 128)[:, None]
    data, scales = rows * 64 + tl.arange(0, 64), rows * 8 + tl.arange(0, 8)
    left, right = tl.load(a + data), tl.load(b + data).T
    product = tl.dot_scaled(left, tl.load(a_scales + scales), "e2m1", right, tl.load(b_scales + scales), "e2m1")
    tl.store(out + rows * 128 + tl.arange(0, 128), product)


torch.manual_seed(0)
FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
data = torch.randint(0, 256, (2, 128, 64))
scales = torch.randint(1, 4, (2, 128, 8)).float()
values = FP4[torch.stack([data & 15, data >> 4], -1).flatten(2)] * scales.repeat_interleave(16, -1)
out = torch.empty(128, 128, device="cuda")
nvfp4_product[(1,)](*data.to(torch.uint8).cuda(), *scales.to(torch.float8_e4m3fn).cuda(), out)
torch.testing.assert_close(out.cpu(), values[0] @ values[1].T, rtol=0, atol=0)
