"""A cast after the multiply widens a product that has already wrapped."""

# RUN: passlab emit %s --stage ttir --arch sm_80 | FileCheck %s
# CONTROL: (row * stride).to(tl.int64) => row.to(tl.int64) * stride

import torch
import triton
import triton.language as tl

# CHECK: %[[AT:[^ ]+]] = arith.muli {{.*}} : i32
# CHECK: arith.extsi %[[AT]] : i32 to i64


@triton.jit
def first_of_row(src, dst, stride):
    row = tl.program_id(0)
    tl.store(dst + row, tl.load(src + (row * stride).to(tl.int64)))


x = torch.zeros(8192, device="cuda")
first_of_row[(4,)](x, torch.empty_like(x), 100)
