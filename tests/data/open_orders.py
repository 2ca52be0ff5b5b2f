"""Accesses whose order the emulator can neither show nor refute."""

import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor


@triton.jit
def hand_on(totals, done):
    own, total = tl.program_id(0), 1.0
    if own > 0:
        while tl.atomic_add(done + own - 1, 0) == 0:
            pass
        total += tl.load(totals + own - 1)
    tl.store(totals + own, total)
    tl.debug_barrier()
    tl.atomic_xchg(done + own, 1)


@gluon.jit
def fill(out, WAITS: gl.constexpr):
    ones = gl.full([64, 64], 1, gl.float16, gl.BlockedLayout([1, 8], [4, 8], [4, 1], [1, 0]))
    tile = gl.allocate_shared_memory(gl.float16, [64, 64], out.layout, ones)
    fence_async_shared()
    tma.async_store(out, [0, 0], tile)
    if WAITS:
        tma.store_wait(0)


hand_on[(2,)](torch.zeros(2, device="cuda"), torch.zeros(2, dtype=torch.int32, device="cuda"))
layout = gl.NVMMASharedLayout.get_default_for([64, 64], gl.float16)
for waits in (False, True):
    fill[(1,)](TensorDescriptor.from_tensor(torch.randn(64, 64, device="cuda").half(), [64, 64], layout), waits)
