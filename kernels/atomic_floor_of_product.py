"""Lowers a table to a matrix product atomically, and stores the old values through a descriptor."""
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def lower_to_product(x, totals, floors, old):
    i = tl.arange(0, 16)
    tile = i[:, None] * 16 + i[None, :]
    a = tl.load(x + tile)
    product = tl.dot(a, a)
    tl.atomic_add(totals + tile, product)
    old.store([0, 0], tl.atomic_min(floors + tile, product))


x = torch.ones(16, 16, device="cuda")
totals, floors, old = torch.zeros_like(x), torch.full_like(x, 20), torch.empty_like(x)
lower_to_product[(1,)](x, totals, floors, TensorDescriptor.from_tensor(old, [16, 16]))
assert (totals == 16).all() and (floors == 16).all() and (old == 20).all()
