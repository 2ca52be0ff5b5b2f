"""Marks the first row of a table, with a flag that a flattened outer loop clears."""
import torch
import triton
import triton.language as tl


@triton.jit
def mark_first_row(out, rows, columns):
    first = 1
    for row in tl.range(rows, flatten=True):
        for column in range(columns):
            tl.store(out + row * columns + column, first)
        first = 0


out = torch.empty(2, 4, dtype=torch.int32, device="cuda")
mark_first_row[(1,)](out, 2, 4)
assert out.tolist() == [[1, 1, 1, 1], [0, 0, 0, 0]]
