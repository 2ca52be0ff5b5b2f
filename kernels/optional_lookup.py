"""Looks up each index in a table, and gives zero for a negative index, element by element."""
import torch
import triton
import triton.language as tl


@triton.jit
def look_up(address, index):
    value = 0
    if index >= 0:
        value = tl.load(address)
    return value


@triton.jit
def optional_lookup(table, indices, out):
    i = tl.arange(0, 128)
    index = tl.load(indices + i)
    tl.store(out + i, tl.map_elementwise(look_up, table + index, index))


table = torch.arange(100, 164, dtype=torch.int32, device="cuda")
indices = torch.arange(-64, 64, dtype=torch.int32, device="cuda")
out = torch.ones_like(indices)
optional_lookup[(1,)](table, indices, out)
assert out.tolist() == [0] * 64 + table.tolist()
