"""A program id times a small stride is a 32-bit product, which wraps on a large enough grid."""

# RUN: passlab emit %s --stage ttir --arch sm_80 | FileCheck %s
# CONTROL: row * stride => row.to(tl.int64) * stride

import torch
import triton
import triton.language as tl

# CHECK: %[[AT:[^ ]+]] = arith.muli {{.*}} : i32
# CHECK: tt.addptr %{{[^,]+}}, %[[AT]] : !tt.ptr<f32>, i32


@triton.jit
def first_of_row(src, dst, stride):
    row = tl.program_id(0)
    tl.store(dst + row, tl.load(src + row * stride))


x = torch.zeros(8192, device="cuda")
first_of_row[(4,)](x, torch.empty_like(x), 100)
