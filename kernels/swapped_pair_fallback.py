"""If a flag is set, replaces the first pairs of a table with new ones, and swaps the halves of the others."""
import torch
import triton
import triton.language as tl


@triton.jit
def refresh(pairs, fresh, count, flag):
    row = tl.arange(0, 128)[:, None]
    i = row * 2 + tl.arange(0, 2)[None, :]
    value = tl.load(pairs + i)
    if flag:
        left, right = tl.split(value)
        value = tl.load(fresh + i, mask=row < count, other=tl.join(right, left))
    tl.store(pairs + i, value)


pairs = torch.arange(256, dtype=torch.int32, device="cuda").reshape(128, 2)
fresh = pairs + 1000
expected = torch.cat([fresh[:50], pairs[50:].flip(1)])
refresh[(1,)](pairs, fresh, 50, 2)
assert torch.equal(pairs, expected)
