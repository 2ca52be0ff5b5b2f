"""Rounds large 32-bit counts to the nearest bfloat16."""
import torch
import triton
import triton.language as tl


@triton.jit
def narrow(counts, out):
    i = tl.arange(0, 2)
    tl.store(out + i, tl.load(counts + i).to(tl.bfloat16))


halfway = 2**30 + 2**22
counts = torch.tensor([halfway - 1, halfway + 1], dtype=torch.int32, device="cuda")
out = torch.zeros(2, dtype=torch.bfloat16, device="cuda")
narrow[(1,)](counts, out)
assert out.tolist() == [2**30, 2**30 + 2**23]
