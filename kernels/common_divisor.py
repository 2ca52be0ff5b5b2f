"""Finds the greatest common divisor of a vector, by a reduction with Euclid's algorithm."""
import torch
import triton
import triton.language as tl


@triton.jit
def euclid(a, b):
    while b != 0:
        a, b = b, a % b
    return a


@triton.jit
def common_divisor(x, out):
    tl.store(out, tl.reduce(tl.load(x + tl.arange(0, 64)), 0, euclid))


x = torch.arange(2, 66, dtype=torch.int32, device="cuda") * 6
out = torch.zeros(1, dtype=torch.int32, device="cuda")
common_divisor[(1,)](x, out)
assert out.item() == 6
