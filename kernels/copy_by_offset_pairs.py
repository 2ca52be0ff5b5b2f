"""Copies 32 short runs, each given by a pair of an aligned target offset and any source offset."""
import torch
import triton
import triton.language as tl


@triton.jit
def copy_runs(x, pairs, out):
    run, i = tl.arange(0, 32), tl.arange(0, 16)
    target, source = tl.split(tl.load(pairs + run[:, None] * 16 + tl.arange(0, 2)[None, :]))
    target = tl.multiple_of(target, 16)
    tl.store(out + target[:, None] + i[None, :], tl.load(x + source[:, None] + i[None, :]))


x = torch.arange(1024, dtype=torch.int32, device="cuda")
pairs = torch.arange(512, dtype=torch.int32, device="cuda").view(32, 16)  # a row starts with 16 * run, 16 * run + 1
out = torch.empty(512, dtype=torch.int32, device="cuda")
copy_runs[(1,)](x, pairs, out)
assert torch.equal(out, x[1:513])
