"""Widening one operand makes the product 64-bit."""

# RUN: passlab emit %s --stage ttir --arch sm_80 | FileCheck %s
# CONTROL: row.to(tl.int64) * stride => (row * stride).to(tl.int64)

import torch
import triton
import triton.language as tl

# CHECK: %[[AT:[^ ]+]] = arith.muli {{.*}} : i64
# CHECK: tt.addptr %{{[^,]+}}, %[[AT]] : !tt.ptr<f32>, i64


@triton.jit
def first_of_row(src, dst, stride):
    row = tl.program_id(0)
    tl.store(dst + row, tl.load(src + row.to(tl.int64) * stride))


x = torch.zeros(8192, device="cuda")
first_of_row[(4,)](x, torch.empty_like(x), 100)
