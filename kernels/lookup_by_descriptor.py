"""Looks up values at aligned offsets, which a descriptor reads from one plane of a table."""
import torch
import triton
import triton.language as tl


@triton.jit
def look_up(x, table, out):
    planes = tl.make_tensor_descriptor(table, [2, 4, 32], [128, 32, 1], [1, 4, 32])
    offsets = tl.multiple_of(planes.load([1, 0, 0]), [4, 4, 4]).reshape(4, 32)
    tl.store(out + tl.arange(0, 4)[:, None] * 32 + tl.arange(0, 32)[None, :], tl.load(x + offsets))


triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
x = torch.arange(1024, dtype=torch.int32, device="cuda")
table = x[:256] * 4
out = torch.empty(128, dtype=torch.int32, device="cuda")
look_up[(1,)](x, table, out)
assert torch.equal(out, table[128:])
