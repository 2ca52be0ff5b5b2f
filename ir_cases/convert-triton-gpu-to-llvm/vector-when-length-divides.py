"""An aligned pointer and a length that is a multiple of 16 give 128-bit accesses."""

# RUN: passlab emit %s --stage ptx --arch sm_80 | FileCheck %s
# CONTROL: 4096 => 4095

import torch
import triton
import triton.language as tl

# CHECK: ld.global.v4.b32
# CHECK: st.global.v4.b32


@triton.jit
def copy(src, dst, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(dst + i, tl.load(src + i, mask=i < n), mask=i < n)


x = torch.zeros(8192, device="cuda")
copy[(4,)](x, torch.empty_like(x), 4096, BLOCK=1024)
