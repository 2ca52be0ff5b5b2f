"""Writes the taps of a filter out back to front, leaving out tap 0."""

import torch
import triton
import triton.language as tl


@triton.jit
def mirror(source, target, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(target + i, tl.load(source + (N - i)))


N = 512
source = torch.arange(N + 8).float()
target = torch.empty(N, device="cuda")
mirror[(1,)](source.cuda(), target, N=N)
torch.testing.assert_close(target.cpu(), source[1 : N + 1].flip(0), rtol=0, atol=0)
