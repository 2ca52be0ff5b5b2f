"""A 32-bit offset is sign-extended, so one that wraps points below its tensor."""

# RUN: passlab emit %s --stage llir --arch sm_80 | FileCheck %s
# CONTROL: row * stride => row.to(tl.int64) * stride

import torch
import triton
import triton.language as tl

# CHECK: %[[AT:[0-9]+]] = mul i32
# CHECK: sext i32 %[[AT]] to i64


@triton.jit
def first_of_row(src, dst, stride):
    row = tl.program_id(0)
    tl.store(dst + row, tl.load(src + row * stride))


x = torch.zeros(8192, device="cuda")
first_of_row[(4,)](x, torch.empty_like(x), 100)
