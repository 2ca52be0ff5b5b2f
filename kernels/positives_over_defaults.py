"""Writes a default into the even slots of a vector, and then writes each positive sample into its slot."""
import torch
import triton
import triton.language as tl


@triton.jit
def fill(out, samples, count):
    for i in tl.range(count, num_stages=3):
        sample = tl.load(samples + i)
        if i % 2 == 0:
            tl.store(out + i, -1)
        tl.store(out + i, sample, mask=sample > 0)


samples = torch.tensor([5, 6, -7, -8, 9, 10], dtype=torch.int32, device="cuda")
out = torch.zeros(6, dtype=torch.int32, device="cuda")
fill[(1,)](out, samples, 6)
assert out.tolist() == [5, 6, -1, 0, 9, 10]
