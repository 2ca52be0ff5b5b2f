"""Clamps float64 values to the range from -3 to 3."""
import torch
import triton
import triton.language as tl


@triton.jit
def clip(x, out):
    i = tl.arange(0, 16)
    tl.store(out + i, tl.clamp(tl.load(x + i), -3.0, 3.0))


x = torch.arange(-8, 8, dtype=torch.float64, device="cuda")
out = torch.zeros_like(x)
clip[(1,)](x, out)
assert torch.equal(out, x.clamp(-3, 3))
