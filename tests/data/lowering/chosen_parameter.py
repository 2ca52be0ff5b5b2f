"""Right. From 3.7 on, LLVM chooses between the addresses of the two parameters, and then reads one."""

import torch
import triton
import triton.language as tl


@triton.jit(noinline=True)
def copy_either(first, second, out, which):
    at = tl.arange(0, 128)
    tl.store(out + at, tl.load(tl.where(which > 2, first, second) + at))


@triton.jit
def kernel(unused, first, second, out, which):  # `unused` keeps these offsets apart from those of the function.
    copy_either(first, second, out, which)


first, second = torch.randn(2, 128, device="cuda")
out = torch.zeros(128, device="cuda")
kernel[(1,)](torch.zeros(128, device="cuda"), first, second, out, 3)
assert torch.equal(out, first)
