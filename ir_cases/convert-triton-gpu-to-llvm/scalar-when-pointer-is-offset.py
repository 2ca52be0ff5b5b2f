"""A view that starts 4 bytes into its storage is loaded one element at a time."""

# RUN: passlab emit %s --stage ptx --arch sm_80 | FileCheck %s
# CONTROL: x[1:] => x[4:]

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
copy[(4,)](x[1:], torch.empty_like(x), 4096, BLOCK=1024)
