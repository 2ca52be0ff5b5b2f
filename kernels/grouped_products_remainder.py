"""Sums products of tiles in groups of two, and stores what is left over after the last full group."""
import torch
import triton
import triton.language as tl


@triton.jit
def sum_groups(groups, remainder, a, b, count):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros([64, 64], tl.float32)
    for i in range(count):
        total = tl.dot(tl.load(a + i * 4096 + tile), tl.load(b + i * 4096 + tile), total)
        if i % 2 == 1:
            tl.store(groups + i // 2 * 4096 + tile, total)
            total = tl.zeros([64, 64], tl.float32)
    tl.store(remainder + tile, total)


torch.manual_seed(0)
a = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
b = torch.randint(-2, 3, (4, 64, 64)).to("cuda", torch.float16)
groups = torch.empty(2, 64, 64, device="cuda")
remainder = torch.empty(64, 64, device="cuda")
sum_groups[(1,)](groups, remainder, a, b, 4)
assert torch.equal(groups, (a.float() @ b.float()).reshape(2, 2, 64, 64).sum(1)) and not remainder.any()
