"""Accumulates (2 * a) @ b over tiles, doubling the running total after every so many tiles."""

import torch
import triton
import triton.language as tl


@triton.jit
def doubling_product(a, b, out, tiles, every, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    m, n, k = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    total = tl.zeros((M, N), tl.float32)
    for t in range(tiles):
        left = tl.load(a + t * M * K + m[:, None] * K + k[None, :])
        right = tl.load(b + t * K * N + k[:, None] * N + n[None, :])
        total = tl.dot(left * 2.0, right, total)
        if t % every == 0:
            tl.store(out + (1 + t // every) * M * N + m[:, None] * N + n[None, :], total)
            total = total + total
    tl.store(out + m[:, None] * N + n[None, :], total)


torch.manual_seed(0)
TILES, EVERY, M, N, K = 8, 3, 128, 64, 64
a, b = torch.randint(-2, 3, (TILES, M, K)).float(), torch.randint(-2, 3, (TILES, K, N)).float()
out = torch.empty(4, M, N, device="cuda")
doubling_product[(1,)](a.half().cuda(), b.half().cuda(), out, TILES, EVERY, M, N, K, num_warps=4, num_stages=3)
total, snapshots = torch.zeros(M, N), []
for t in range(TILES):
    total = total + 2 * a[t] @ b[t]
    if t % EVERY == 0:
        snapshots.append(total)
        total = total * 2
torch.testing.assert_close(out.cpu(), torch.stack([total, *snapshots]), rtol=0, atol=0)
