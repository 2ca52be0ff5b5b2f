"""A tensor under 2 GB is reached by a base and 32 bits of offset. A larger one, with any stride, keeps its pointers."""

# RUN: passlab emit %s --stage ttgir --arch gfx942 | FileCheck %s
# REQUIRES: since-3.6
# CONTROL: 2**10 => 2**30

import torch
import triton
import triton.language as tl

# CHECK: amdg.buffer_load


@triton.jit
def column(src, dst, stride):
    i = tl.arange(0, 64)
    tl.store(dst + i, tl.load(src + i * stride))


column[(1,)](torch.empty(2**10, device="cuda"), torch.empty(64, device="cuda"), 3)
