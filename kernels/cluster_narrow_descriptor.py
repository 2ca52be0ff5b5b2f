"""Copies 16 bytes through a descriptor, in a cluster of two blocks."""
import torch
import triton
import triton.language as tl


@triton.jit
def copy(x, out):
    source = tl.make_tensor_descriptor(x, [16], [1], [16])
    tl.store(out + tl.arange(0, 16), source.load([0]))


triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
x = torch.arange(16, dtype=torch.int8, device="cuda")
out = torch.empty_like(x)
copy[(1,)](x, out, num_ctas=2)
assert torch.equal(out, x)
