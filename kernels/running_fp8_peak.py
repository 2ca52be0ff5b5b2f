"""Takes the running maximum of float8 values, comparing them in float32."""
import torch
import triton
import triton.language as tl


@triton.jit
def larger(a, b):
    return tl.where(a.to(tl.float32) > b.to(tl.float32), a, b)


@triton.jit
def running_peak(x, out):
    i = tl.arange(0, 128)
    tl.store(out + i, tl.associative_scan(tl.load(x + i), 0, larger))


x = (torch.arange(128, device="cuda") * 37 % 101).to(torch.float8_e5m2)
out = torch.zeros_like(x)
running_peak[(1,)](x, out)
assert torch.equal(out.float(), x.float().cummax(0).values)
