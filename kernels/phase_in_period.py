"""Reduces times modulo a period, in float32."""
import torch
import triton
import triton.language as tl


@triton.jit
def phase(times, periods, out):
    i = tl.arange(0, 4)
    tl.store(out + i, tl.load(times + i) % tl.load(periods + i))


times = torch.tensor([1.0, 1e10, 7.5, 1e8], device="cuda")
periods = torch.tensor([0.1, 3.0, 2.0, 3.0], device="cuda")
out = torch.zeros(4, device="cuda")
phase[(1,)](times, periods, out)
assert torch.allclose(out, torch.tensor([0.1, 1.0, 1.5, 1.0], device="cuda"))
