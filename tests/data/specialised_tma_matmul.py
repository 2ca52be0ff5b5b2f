"""Multiplies two half-precision matrices through descriptors, with a warp-specialised loop."""

import torch
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, M, N, K, TILE: tl.constexpr, STEP: tl.constexpr):
    left = tl.make_tensor_descriptor(a, [M, K], [K, 1], [TILE, STEP])
    right = tl.make_tensor_descriptor(b, [N, K], [K, 1], [TILE, STEP])
    out = tl.make_tensor_descriptor(c, [M, N], [N, 1], [TILE, TILE])
    row, column = tl.program_id(0) * TILE, tl.program_id(1) * TILE
    total = tl.zeros([TILE, TILE], tl.float32)
    for at in tl.range(0, K, STEP, warp_specialize=True):
        total = tl.dot(left.load([row, at]), right.load([column, at]).T, total)
    out.store([row, column], total.to(tl.float16))


triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
torch.manual_seed(0)
a, b = (torch.randint(-2, 3, (256, 320)).to("cuda", torch.float16) for _ in range(2))
c = torch.empty(256, 256, dtype=torch.float16, device="cuda")
matmul[(2, 2)](a, b, c, 256, 256, 320, 128, 64, num_warps=4, num_stages=3)
torch.testing.assert_close(c.float(), a.float() @ b.float().T, rtol=0, atol=0)
