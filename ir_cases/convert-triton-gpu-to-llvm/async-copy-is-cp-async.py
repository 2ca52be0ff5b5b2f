"""A pipelined, aligned load becomes a 16-byte cp.async that bypasses L1."""

# RUN: passlab emit %s --stage ptx --arch sm_80 | FileCheck %s
# CONTROL: num_stages=3 => num_stages=1

import torch
import triton
import triton.language as tl

# CHECK: cp.async.cg.shared.global {{.*}}0x10
# CHECK: cp.async.wait_group


@triton.jit
def column_sums(src, dst, rows, width):
    i = tl.arange(0, 512)
    total = tl.zeros([512], tl.float32)
    for row in tl.range(rows, num_stages=3):
        total += tl.load(src + row * width + i, mask=i < width, other=0.0)
    tl.store(dst + i, total)


x = torch.zeros(8192, device="cuda")
column_sums[(1,)](x, torch.empty_like(x), 7, 496)
