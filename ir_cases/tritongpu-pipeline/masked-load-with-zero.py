"""An async copy fills masked lanes with zeros by itself, so no select on the data is needed."""

# RUN: passlab emit %s --stage ttgir --arch sm_80 | FileCheck %s
# CONTROL: other=0.0 => other=1.0

import torch
import triton
import triton.language as tl

# CHECK: scf.for
# CHECK: local_load
# CHECK-NOT: arith.select {{.*}}xf32
# CHECK: async_copy_global_to_local {{.*}} mask


@triton.jit
def column_sums(src, dst, rows, width):
    i = tl.arange(0, 512)
    total = tl.zeros([512], tl.float32)
    for row in tl.range(rows, num_stages=3):
        total += tl.load(src + row * width + i, mask=i < width, other=0.0)
    tl.store(dst + i, total)


x = torch.zeros(8192, device="cuda")
column_sums[(1,)](x, torch.empty_like(x), 7, 496)
