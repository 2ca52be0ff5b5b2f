"""An unsigned offset is extended with zeros when it is widened."""

# RUN: passlab emit %s --stage ttir --arch sm_80 | FileCheck %s
# CONTROL: tl.uint32 => tl.int32

import torch
import triton
import triton.language as tl

# CHECK: arith.extui {{.*}} : i32 to i64


@triton.jit
def first_of_row(src, dst, stride):
    row = tl.program_id(0)
    tl.store(dst + row, tl.load(src + (row * stride).to(tl.uint32).to(tl.int64)))


x = torch.zeros(8192, device="cuda")
first_of_row[(4,)](x, torch.empty_like(x), 100)
