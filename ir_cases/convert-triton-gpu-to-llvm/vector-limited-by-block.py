"""A thread that holds only two elements cannot load four."""

# RUN: passlab emit %s --stage ptx --arch sm_80 | FileCheck %s
# CONTROL: BLOCK=256 => BLOCK=512

import torch
import triton
import triton.language as tl

# CHECK: ld.global.v2.b32


@triton.jit
def copy(src, dst, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(dst + i, tl.load(src + i, mask=i < n), mask=i < n)


x = torch.zeros(8192, device="cuda")
copy[(16,)](x, torch.empty_like(x), 4096, BLOCK=256)
