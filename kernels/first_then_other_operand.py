"""Multiplies by one matrix at the first step of a flattened nest, and by another from then on."""

import torch
import triton
import triton.language as tl


@triton.jit
def multiply(first, other, stream, out, rounds):
    i = tl.arange(0, 32)
    tile = i[:, None] * 32 + i[None, :]
    start, later = tl.load(first + tile), tl.load(other + tile)
    left = start
    fixed, moving = tl.zeros([32, 32], tl.float32), tl.zeros([32, 32], tl.float32)
    for r in tl.range(rounds, flatten=True):
        for step in tl.range(4, num_stages=2):
            fixed += tl.dot(left, later)
            moving += tl.dot(tl.load(stream + (r * 4 + step) * 1024 + tile), start)
            left = later
    tl.store(out + tile, fixed + moving)


torch.manual_seed(0)
x = torch.randint(-2, 3, (10, 32, 32)).to("cuda", torch.float16)
out = torch.empty(32, 32, device="cuda")
multiply[(1,)](x[0], x[1], x[2:], out, 2)
x = x.float()
assert torch.equal(out, (x[0] + 7 * x[1]) @ x[1] + x[2:].sum(0) @ x[0])
