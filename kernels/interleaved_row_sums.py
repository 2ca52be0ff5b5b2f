"""Interleaves a state with a tile at each step, and spreads the row sums over the next state."""

import torch
import triton
import triton.language as tl


@triton.jit
def spread_sums(x, log, steps):
    i = tl.arange(0, 16)
    tile = i[:, None] * 16 + i[None, :]
    state = tl.zeros([16, 16], tl.int64)
    for step in range(steps):
        tl.store(log + step * 256 + tile, state)
        sums = tl.sum(tl.interleave(state, tl.load(x + tile)), 1)
        state = tl.broadcast_to(sums[:, None], [16, 16])


x = torch.arange(256, device="cuda").view(16, 16)
log = torch.empty(2, 16, 16, dtype=torch.int64, device="cuda")
spread_sums[(1,)](x, log, 2)
assert not log[0].any() and (log[1] == x.sum(1, keepdim=True)).all()
