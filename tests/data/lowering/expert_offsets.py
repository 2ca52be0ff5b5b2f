"""Writes where each expert's tokens start, and has one program per expert label its own tokens."""

import torch
import triton
import triton.language as tl


@triton.jit
def label_tokens(counts, starts, labels, EXPERTS: tl.constexpr, MOST: tl.constexpr):
    me = tl.program_id(0)
    e = tl.arange(0, EXPERTS)
    sizes = tl.load(counts + e)
    tl.store(starts + e, tl.cumsum(sizes, 0) - sizes)
    first = tl.load(starts + me)
    i = tl.arange(0, MOST)
    tl.store(labels + first + i, me, mask=i < tl.load(counts + me))


torch.manual_seed(0)
counts = torch.randint(1, 9, (256,), dtype=torch.int32)
starts = torch.zeros(256, dtype=torch.int32, device="cuda")
labels = torch.full((int(counts.sum()),), -1, dtype=torch.int32, device="cuda")
label_tokens[(256,)](counts.cuda(), starts, labels, EXPERTS=256, MOST=8, num_warps=8)
torch.testing.assert_close(labels.cpu(), torch.arange(256, dtype=torch.int32).repeat_interleave(counts))
