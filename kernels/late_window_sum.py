"""Sums a window of a stream whose sample numbers are just below 2**31, in a pipelined loop."""
import torch
import triton
import triton.language as tl


@triton.jit
def sum_window(out, window, first, last):
    lanes = tl.arange(0, 128)
    total = tl.zeros([128], tl.float32)
    for sample in tl.range(first, last, 128, num_stages=4):
        total += tl.load(window + (tl.cast(sample, tl.int64) - first) + lanes)
    tl.store(out + lanes, total)


window = torch.arange(128, dtype=torch.float32, device="cuda")
out = torch.empty(128, device="cuda")
sum_window[(1,)](out, window, 2**31 - 256, 2**31 - 128)
assert torch.equal(out, window)
