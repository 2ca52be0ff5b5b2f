"""A left operand that is computed goes to tensor memory, and not through shared memory."""

# RUN: passlab emit %s --stage ttgir --arch sm_100 | FileCheck %s
# REQUIRES: since-3.4
# CONTROL: tl.dot(scores, v) => tl.dot(v, scores)

import torch
import triton
import triton.language as tl

# CHECK: ttng.tc_gen5_mma
# CHECK: %[[LEFT:.*]] = ttng.tmem_alloc {{.*}}xf16
# CHECK: ttng.tc_gen5_mma %[[LEFT]],


@triton.jit
def chain(x, out):
    tile = tl.arange(0, 128)[:, None] * 128 + tl.arange(0, 128)
    q, v = tl.load(x + tile), tl.load(x + 16384 + tile)
    scores = tl.dot(q, q).to(tl.float16)
    tl.store(out + tile, tl.dot(scores, v))


chain[(1,)](torch.zeros(32768, dtype=torch.float16, device="cuda"), torch.empty(16384, device="cuda"))
