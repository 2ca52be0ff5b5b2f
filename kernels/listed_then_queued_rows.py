"""Adds up some listed rows of a table, and then rows that it claims from a shared counter."""
import torch
import triton
import triton.language as tl


@triton.jit
def sum_rows(out, table, listed, counter, count, listed_count):
    columns = tl.arange(0, 128)
    total = tl.zeros([128], tl.float32)
    for i in tl.range(count, num_stages=3):
        if i < listed_count:
            row = tl.load(listed + i)
        else:
            row = tl.atomic_add(counter, 1)
        total += tl.load(table + row * 128 + columns)
    tl.store(out + columns, total)


table = torch.arange(8 * 128, dtype=torch.float32, device="cuda").reshape(8, 128)
listed = torch.tensor([7, 5], dtype=torch.int32, device="cuda")
counter = torch.zeros(1, dtype=torch.int32, device="cuda")
out = torch.empty(128, device="cuda")
sum_rows[(1,)](out, table, listed, counter, 4, 2)
assert counter.item() == 2 and torch.equal(out, table[[7, 5, 0, 1]].sum(0))
