"""Three stages start two copies before the loop."""

# RUN: passlab emit %s --stage ttgir --arch sm_80 | FileCheck %s
# CONTROL: num_stages=3 => num_stages=4

import torch
import triton
import triton.language as tl

# CHECK-COUNT-2: async_copy_global_to_local
# CHECK-NOT: async_copy_global_to_local
# CHECK: scf.for


@triton.jit
def column_sums(src, dst, rows, width):
    i = tl.arange(0, 512)
    total = tl.zeros([512], tl.float32)
    for row in tl.range(rows, num_stages=3):
        total += tl.load(src + row * width + i, mask=i < width, other=0.0)
    tl.store(dst + i, total)


x = torch.zeros(8192, device="cuda")
column_sums[(1,)](x, torch.empty_like(x), 7, 496)
