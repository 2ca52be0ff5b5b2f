"""An integer argument equal to 1 is compiled in, which makes the access contiguous."""

# RUN: passlab emit %s --stage ptx --arch sm_80 | FileCheck %s
# CONTROL: (x), 1) => (x), 2)

import torch
import triton
import triton.language as tl

# CHECK: ld.global.v4.b32


@triton.jit
def every_nth(src, dst, stride):
    i = tl.arange(0, 1024)
    tl.store(dst + i, tl.load(src + i * stride))


x = torch.zeros(8192, device="cuda")
every_nth[(1,)](x, torch.empty_like(x), 1)
