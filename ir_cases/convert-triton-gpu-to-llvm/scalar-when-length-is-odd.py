"""A mask that may change inside a vector forbids the vector."""

# RUN: passlab emit %s --stage ptx --arch sm_80 | FileCheck %s
# CONTROL: 4095 => 4096

import torch
import triton
import triton.language as tl

# CHECK-NOT: ld.global.v
# CHECK: ld.global.b32
# CHECK-NOT: ld.global.v


@triton.jit
def copy(src, dst, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(dst + i, tl.load(src + i, mask=i < n), mask=i < n)


x = torch.zeros(8192, device="cuda")
copy[(4,)](x, torch.empty_like(x), 4095, BLOCK=1024)
