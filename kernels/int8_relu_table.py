"""Fills a table that maps each byte, read as an int8, to its ReLU."""
import torch
import triton
import triton.language as tl


@triton.jit
def relu_table(table):
    byte = tl.arange(0, 256)
    tl.store(table + byte, tl.where(byte.to(tl.int8) < 0, 0, byte))


table = torch.empty(256, dtype=torch.int32, device="cuda")
relu_table[(1,)](table, num_warps=1)
assert table.tolist() == list(range(128)) + [0] * 128
