"""Sums every other element of a slice, here an empty one, in an unrolled loop."""
import torch
import triton
import triton.language as tl


@triton.jit
def sum_every_other(out, x, start, stop):
    total = 0
    for i in tl.range(start, stop, 2, loop_unroll_factor=4):
        total += tl.load(x + i)
    tl.store(out, total)


x = torch.arange(1, 17, dtype=torch.int32, device="cuda")
out = torch.full((1,), -1, dtype=torch.int32, device="cuda")
sum_every_other[(1,)](out, x, 10, 4)
assert out.item() == sum(x.tolist()[10:4:2])
