"""The products and the copies each get warps of their own."""

# RUN: passlab emit %s --stage ttgir --arch sm_100 | FileCheck %s
# REQUIRES: since-3.4
# CONTROL: warp_specialize=True => warp_specialize=False

import torch
import triton
import triton.language as tl

# CHECK: ttg.warp_specialize
# CHECK: partition0
# CHECK: ttng.tc_gen5_mma
# CHECK: partition1
# CHECK: ttng.async_tma_copy_global_to_local


@triton.jit
def gram(x, out, K):
    tiles = tl.make_tensor_descriptor(x, [256, K], [K, 1], [128, 64])
    total = tl.zeros([128, 128], tl.float32)
    for at in tl.range(0, K, 64, warp_specialize=True):
        total = tl.dot(tiles.load([0, at]), tiles.load([128, at]).T, total)
    tl.store(out + tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128), total)


triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
gram[(1,)](torch.zeros(256, 256, dtype=torch.float16, device="cuda"), torch.empty(16384, device="cuda"), 256)
