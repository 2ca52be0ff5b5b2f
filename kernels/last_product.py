"""Writes a tile to a log by columns at each step, and keeps only the last step's product, plus one."""

import torch
import triton
import triton.language as tl


@triton.jit
def last_product(a, b, entry, log, out, steps, stride):
    i = tl.arange(0, 64)
    tile = i[:, None] * 64 + i[None, :]
    right, logged = tl.load(b + tile), tl.load(entry + tile)
    product = tl.zeros([64, 64], tl.float32)
    for step in range(steps):
        tl.store(log + step * 4096 + i[:, None] + i[None, :] * stride, logged)
        product = tl.dot(tl.load(a + step * 4096 + tile), right, tl.full([64, 64], 1, tl.float32))
    tl.store(out + tile, product)


torch.manual_seed(0)
a = torch.randint(-2, 3, (6, 64, 64)).to("cuda", torch.float16)
b = torch.randint(-2, 3, (64, 64)).to("cuda", torch.float16)
log, out = torch.empty(6, 64, 64, device="cuda"), torch.empty(64, 64, device="cuda")
last_product[(1,)](a, b, b.float(), log, out, 6, 64)
assert torch.equal(out, a[-1].float() @ b.float() + 1) and (log == b.T).all()
