"""Counts rounds up to a limit, which a descriptor reads from one table at first and from another after that."""
import torch
import triton
import triton.language as tl


@triton.jit
def count_rounds(first, later, out):
    limits = tl.make_tensor_descriptor(first, [8, 32], [32, 1], [8, 32])
    later_limits = tl.make_tensor_descriptor(later, [8, 32], [32, 1], [8, 32])
    rounds = 0
    while tl.max(limits.load([0, 0])) > rounds:
        limits = later_limits
        rounds += 1
    tl.store(out, rounds)


triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
first = torch.ones(8, 32, dtype=torch.int32, device="cuda")
out = torch.empty(1, dtype=torch.int32, device="cuda")
count_rounds[(1,)](first, first * 3, out)
assert out.item() == 3
