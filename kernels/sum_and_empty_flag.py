"""Sums the rows of a table in a pipelined loop, and stores whether there was none."""

import torch
import triton
import triton.language as tl


@triton.jit
def sum_rows(x, out, is_empty, rows):
    i = tl.arange(0, 64)
    total, empty = tl.zeros([64], tl.float32), 1
    for row in tl.range(rows, num_stages=4):
        total += tl.load(x + row * 64 + i)
        empty = 0
    tl.store(out + i, total)
    tl.store(is_empty, empty)


x = torch.arange(192, dtype=torch.float32, device="cuda").view(3, 64)
out, is_empty = torch.empty(64, device="cuda"), torch.full((1,), 7, dtype=torch.int32, device="cuda")
sum_rows[(1,)](x, out, is_empty, 3)
assert torch.equal(out, x.sum(0)) and is_empty.item() == 0
