"""Continues a sum of products of tiles, flushing it before every second product."""
import torch
import triton
import triton.language as tl


@triton.jit
def sum_products(flushed, state, a, b, count):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.load(state + tile)
    for i in range(count):
        if i % 2 == 1:
            tl.store(flushed + i // 2 * 4096 + tile, total)
            total = tl.zeros([64, 64], tl.float32)
        total = tl.dot(tl.load(a + i * 4096 + tile), tl.load(b + i * 4096 + tile), total)
    tl.store(flushed + count // 2 * 4096 + tile, total)


torch.manual_seed(0)
a = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
b = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
state = torch.randint(-2, 3, (64, 64)).to("cuda", torch.float32)
flushed = torch.empty(3, 64, 64, device="cuda")
sum_products[(1,)](flushed, state, a, b, 4)
p = a.float() @ b.float()
assert torch.equal(flushed, torch.stack([state + p[0], p[1] + p[2], p[3]]))
