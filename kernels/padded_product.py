"""Multiplies matrices in a pipelined loop, reading ones where the depth ends within a tile."""

import torch
import triton
import triton.language as tl


@triton.jit
def padded_product(a, b, out, depth, N: tl.constexpr):
    i = tl.arange(0, N)
    total = tl.zeros((N, N), tl.float32)
    for start in range(0, depth, N):
        k = start + i
        left = tl.load(a + i[:, None] * depth + k[None, :], mask=k[None, :] < depth, other=1.0)
        right = tl.load(b + k[:, None] * N + i[None, :], mask=k[:, None] < depth, other=1.0)
        total = tl.dot(left, right, total)
    tl.store(out + i[:, None] * N + i[None, :], total)


a = torch.randint(0, 3, (64, 80), device="cuda").half()
b = torch.randint(0, 3, (80, 64), device="cuda").half()
out = torch.empty(64, 64, device="cuda")
padded_product[(1,)](a, b, out, 80, N=64)
assert torch.equal(out, a.float() @ b.float() + 48)
