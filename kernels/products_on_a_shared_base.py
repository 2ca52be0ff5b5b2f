"""Adds one base product to each of several other products, except for one that is skipped."""
import torch
import triton
import triton.language as tl


@triton.jit
def multiply(out, a, b, count, skipped):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    base = tl.dot(tl.load(a + tile), tl.load(b + tile))
    for i in range(1, count):
        if i != skipped:
            product = tl.dot(tl.load(a + i * 4096 + tile), tl.load(b + i * 4096 + tile), base)
            tl.store(out + i * 4096 + tile, product)


torch.manual_seed(0)
a = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
b = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
out = torch.zeros(4, 64, 64, device="cuda")
multiply[(1,)](out, a, b, 4, 2)
products = a.float() @ b.float()
assert torch.equal(out[1::2], products[1::2] + products[0])
