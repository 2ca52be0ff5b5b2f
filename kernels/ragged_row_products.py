"""Sums products of tiles, each row for as many steps as its own length."""
import torch
import triton
import triton.language as tl


@triton.jit
def multiply(out, a, b, lengths, count):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    length = tl.load(lengths + tl.arange(0, 64))
    total = tl.zeros([64, 64], tl.float32)
    for i in range(count):
        updated = tl.dot(tl.load(a + i * 4096 + tile), tl.load(b + i * 4096 + tile), total)
        total = tl.where(i < length[:, None], updated, total)
    tl.store(out + tile, total)


torch.manual_seed(0)
a = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
b = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
lengths = torch.arange(64, dtype=torch.int32, device="cuda") % 5
out = torch.empty(64, 64, device="cuda")
multiply[(1,)](out, a, b, lengths, 4)
live = torch.arange(4, device="cuda")[:, None, None] < lengths[:, None]
assert torch.equal(out, (a.float() @ b.float() * live).sum(0))
