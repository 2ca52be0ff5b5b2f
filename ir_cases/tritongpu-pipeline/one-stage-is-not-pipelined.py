"""A loop with one stage keeps its ordinary load."""

# RUN: passlab emit %s --stage ttgir --arch sm_80 | FileCheck %s
# CONTROL: num_stages=1 => num_stages=3

import torch
import triton
import triton.language as tl

# CHECK-NOT: async_copy
# CHECK: scf.for
# CHECK: tt.load


@triton.jit
def column_sums(src, dst, rows, width):
    i = tl.arange(0, 512)
    total = tl.zeros([512], tl.float32)
    for row in tl.range(rows, num_stages=1):
        total += tl.load(src + row * width + i, mask=i < width, other=0.0)
    tl.store(dst + i, total)


x = torch.zeros(8192, device="cuda")
column_sums[(1,)](x, torch.empty_like(x), 7, 496)
