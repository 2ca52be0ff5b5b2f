"""CDNA 4 copies the next tiles into padded shared memory, with no stop in registers."""

# RUN: passlab emit %s --stage ttgir --arch gfx950 | FileCheck %s
# REQUIRES: since-3.8
# CONTROL: num_stages=2 => num_stages=1

import torch
import triton
import triton.language as tl

# CHECK: padded_shared
# CHECK: amdg.buffer_load_to_local
# CHECK: scf.for


@triton.jit
def matmul(a, b, c, K):
    i, j, k = tl.arange(0, 128)[:, None], tl.arange(0, 128)[None, :], tl.arange(0, 64)
    total = tl.zeros([128, 128], tl.float32)
    for at in tl.range(0, K, 64):
        left = tl.load(a + i * K + at + k[None, :])
        total = tl.dot(left, tl.load(b + (at + k[:, None]) * 128 + j), total)
    tl.store(c + i * 128 + j, total)


x = torch.zeros(128, 256, dtype=torch.float16, device="cuda")
matmul[(1,)](x, x, torch.empty(128, 128, device="cuda"), 256, num_stages=2)
