"""An accumulator that is split in two is read from tensor memory half by half."""

# RUN: passlab emit %s --stage ttgir --arch sm_100 | FileCheck %s
# REQUIRES: since-3.4
# CONTROL: 2, 64).permute(0, 2, 1) => 64, 2)

import torch
import triton
import triton.language as tl

# CHECK-COUNT-2: ttng.tmem_subslice
# CHECK-NOT: tt.split


@triton.jit
def gated(x, out):
    rows = tl.arange(0, 128)[:, None]
    tile = tl.load(x + rows * 128 + tl.arange(0, 128))
    gate, value = tl.dot(tile, tile).reshape(128, 2, 64).permute(0, 2, 1).split()
    tl.store(out + rows * 64 + tl.arange(0, 64), gate * value)


gated[(1,)](torch.zeros(16384, dtype=torch.float16, device="cuda"), torch.empty(8192, device="cuda"))
