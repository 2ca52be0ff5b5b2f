"""A matmul whose outer loop is warp-specialised, with plain loads in the inner loop and a descriptor store."""

import torch
import triton
import triton.language as tl


@triton.jit
def tiled_product(a, b, c, tiles, steps):
    out = tl.make_tensor_descriptor(c, [tiles * 64, 64], [64, 1], [64, 64])
    square = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)
    for tile in tl.range(tiles, warp_specialize=True):
        total = tl.zeros([64, 64], tl.float32)
        for step in range(steps):
            left = tl.load(a + (tile * steps + step) * 4096 + square)
            total = tl.dot(left, tl.load(b + step * 4096 + square), total)
        out.store([tile * 64, 0], total)


triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
torch.manual_seed(0)
a, b = torch.randint(-2, 3, (2, 3, 64, 64)).float(), torch.randint(-2, 3, (3, 64, 64)).float()
c = torch.empty(2, 64, 64, device="cuda")
tiled_product[(1,)](a.bfloat16().cuda(), b.bfloat16().cuda(), c, 2, 3)
torch.testing.assert_close(c.cpu(), (a @ b).sum(1), rtol=0, atol=0)
