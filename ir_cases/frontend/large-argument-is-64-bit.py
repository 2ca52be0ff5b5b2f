"""An integer argument that does not fit 32 bits is passed as i64, and so widens the product."""

# RUN: passlab emit %s --stage ttir --arch sm_80 | FileCheck %s
# CONTROL: 2**31 => 2**30

import torch
import triton
import triton.language as tl

# CHECK: tt.func {{.*}}: i64
# CHECK: arith.muli {{.*}} : i64


@triton.jit
def first_of_row(src, dst, stride):
    row = tl.program_id(0)
    tl.store(dst + row, tl.load(src + row * stride))


x = torch.zeros(8192, device="cuda")
first_of_row[(4,)](x, torch.empty_like(x), 2**31)
