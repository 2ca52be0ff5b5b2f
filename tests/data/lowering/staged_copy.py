"""Copies a vector through shared memory, waiting for all but the last PENDING groups of copies."""

import sys

import torch
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.ampere import async_copy


@gluon.jit
def staged_copy(source, target, N: gl.constexpr, PENDING: gl.constexpr):
    layout: gl.constexpr = gl.BlockedLayout([4], [32], [4], [0])
    i = gl.arange(0, N, layout=layout)
    stage = gl.allocate_shared_memory(gl.float32, [N], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    async_copy.async_copy_global_to_shared(stage, source + i)
    async_copy.commit_group()
    async_copy.wait_group(PENDING)
    gl.store(target + i, stage.load(layout))


pending = int(sys.argv[1]) if len(sys.argv) > 1 else 1
source = torch.arange(1, 2049, dtype=torch.float32)
target = torch.zeros(2048, device="cuda")
staged_copy[(1,)](source.cuda(), target, 2048, pending)
torch.testing.assert_close(target.cpu(), source)
