"""Sums products of tiles except for one, and also sums all the left tiles."""
import torch
import triton
import triton.language as tl


@triton.jit
def multiply(out, left_total, a, b, count, skipped):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    product = tl.zeros([64, 64], tl.float32)
    total = tl.zeros([64, 64], tl.float16)
    for i in tl.range(count, num_stages=3):
        left = tl.load(a + i * 4096 + tile)
        right = tl.load(b + i * 4096 + tile)
        total += left
        if i != skipped:
            product = tl.dot(left, right, product)
    tl.store(out + tile, product)
    tl.store(left_total + tile, total)


torch.manual_seed(0)
a = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
b = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
out = torch.empty(64, 64, device="cuda")
left_total = torch.empty(64, 64, dtype=torch.float16, device="cuda")
multiply[(1,)](out, left_total, a, b, 4, 2)
assert torch.equal(out, (a.float() @ b.float())[[0, 1, 3]].sum(0))
