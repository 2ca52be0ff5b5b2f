"""Adds a bias to several products, in rounds that each raise the bias by one."""
import torch
import triton
import triton.language as tl


@triton.jit
def multiply(out, a, b, rounds, count):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    bias = tl.zeros([64, 64], tl.float32)
    for r in range(rounds):
        for i in range(count):
            product = tl.dot(tl.load(a + i * 4096 + tile), tl.load(b + i * 4096 + tile), bias)
            tl.store(out + (r * count + i) * 4096 + tile, product)
        bias += 1.0


torch.manual_seed(0)
a = torch.randint(-2, 3, (3, 64, 64)).to("cuda", torch.float16)
b = torch.randint(-2, 3, (3, 64, 64)).to("cuda", torch.float16)
out = torch.empty(2, 3, 64, 64, device="cuda")
multiply[(1,)](out, a, b, 2, 3)
products = a.float() @ b.float()
assert torch.equal(out, torch.stack([products, products + 1]))
