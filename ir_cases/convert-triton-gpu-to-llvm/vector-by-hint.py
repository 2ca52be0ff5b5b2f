"""`multiple_of` widens a load whose stride Triton knows nothing about."""

# RUN: passlab emit %s --stage ptx --arch sm_80 | FileCheck %s
# CONTROL: stride, 4) => stride, 1)

import torch
import triton
import triton.language as tl

# CHECK: ld.global.v4.b32


@triton.jit
def copy_row(src, dst, stride):
    start = tl.multiple_of(tl.program_id(0) * stride, 4)
    i = tl.arange(0, 1024)
    tl.store(dst + i, tl.load(src + start + i))


x = torch.zeros(8192, device="cuda")
copy_row[(4,)](x, torch.empty_like(x), 1028)
