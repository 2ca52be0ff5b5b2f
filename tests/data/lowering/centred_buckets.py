"""Adds to each sample the number of its bucket, counted from the middle and rounded towards zero."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_bucket(samples, out, N: tl.constexpr, SIZE: tl.constexpr):
    i = tl.arange(0, N)
    bucket = (i - N // 2) // SIZE
    tl.store(out + i, tl.load(samples + i) + bucket)


torch.manual_seed(0)
N, SIZE = 1024, 32
samples = torch.randint(0, 100, (N,), dtype=torch.int32)
out = torch.empty(N, dtype=torch.int32, device="cuda")
add_bucket[(1,)](samples.cuda(), out, N=N, SIZE=SIZE)
bucket = torch.div(torch.arange(N) - N // 2, SIZE, rounding_mode="trunc")
torch.testing.assert_close(out.cpu(), (samples + bucket).int())
