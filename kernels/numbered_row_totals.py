"""Adds each row of a table to that row's number, in a flattened loop."""

import torch
import triton
import triton.language as tl


@triton.jit
def numbered_totals(x, out, rows, columns):
    for row in tl.range(rows, flatten=True):
        total = row
        for column in range(columns):
            total += tl.load(x + row * columns + column)
        tl.store(out + row, total)


x = torch.arange(8, dtype=torch.int32, device="cuda")
out = torch.empty(2, dtype=torch.int32, device="cuda")
numbered_totals[(1,)](x, out, 2, 4)
assert out.tolist() == [6, 23]
