"""Ordinary products, each checked against torch."""

import sys

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

FP4 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6], device="cuda")


@triton.jit
def matmul(a, b, c, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    i = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    j = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    k = tl.arange(0, BK)
    a, b = a + i * K + k[None, :], b + k[:, None] * N + j
    total = tl.zeros([BM, BN], tl.float32)
    for done in range(0, K, BK):
        left = tl.load(a, mask=k[None, :] < K - done, other=0.0)
        total = tl.dot(left, tl.load(b, mask=k[:, None] < K - done, other=0.0), total)
        a, b = a + BK, b + BK * N
    tl.store(c + i * N + j, total, mask=(i < M) & (j < N))


@triton.jit
def persistent(a, b, c, tiles, K, B: tl.constexpr):
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True, warp_specialize=True):
        total = tl.zeros([B, B], tl.float32)
        for at in range(0, K, 64):
            total = tl.dot(a.load([tile * B, at]), b.load([0, at]).T, total)
        c.store([tile * B, 0], total)


@triton.jit
def scaled(a, b, a_scales, b_scales, c, K: tl.constexpr, FORMAT: tl.constexpr, RUN: tl.constexpr):
    PACKED: tl.constexpr = 2 if FORMAT == "e2m1" else 1
    i, k, s = tl.arange(0, 128)[:, None], tl.arange(0, 128 // PACKED), tl.arange(0, 128 // RUN)
    total = tl.zeros([128, 128], tl.float32)
    for step in range(K // 128):
        data, scales = i * (K // PACKED) + step * (128 // PACKED) + k, i * (K // RUN) + step * (128 // RUN) + s
        left, right = tl.load(a + data), tl.load(b + data).T
        total = tl.dot_scaled(
            left, tl.load(a_scales + scales), FORMAT, right, tl.load(b_scales + scales), FORMAT, total
        )
    tl.store(c + i * 128 + tl.arange(0, 128), total)


@triton.jit
def gathered(table, rows, out):
    tl.store(
        out + tl.arange(0, 32)[:, None] * 64 + tl.arange(0, 64), table.gather(tl.load(rows + tl.arange(0, 32)), 64)
    )


def small(*shape, dtype=torch.float16):
    return torch.randint(-2, 3, shape, device="cuda").to(dtype)


def run_matmul():
    for side, depth, warps in ((128, 64, 4), (256, 64, 8)):
        a, b, c = small(256, 208), small(208, 256), torch.empty(256, 256, device="cuda")
        matmul[(256 // side, 2)](a, b, c, 256, 256, 208, side, 128, depth, num_warps=warps, num_stages=2)
        assert torch.equal(c, a.float() @ b.float())


def run_persistent():
    a, b, c = small(640, 256), small(128, 256), torch.empty(640, 128, device="cuda")
    tiles = (TensorDescriptor.from_tensor(each, [128, side]) for each, side in ((a, 64), (b, 64), (c, 128)))
    persistent[(2,)](*tiles, 5, 256, 128, num_stages=2)
    assert torch.equal(c, a.float() @ b.float().T)


def run_scaled(kind="e4m3", run=32):
    if kind == "e2m1":
        data = torch.randint(0, 256, (2, 128, 128), device="cuda").to(torch.uint8)
        values = FP4[torch.stack([data & 15, data >> 4], -1).flatten(2).long()]
    else:
        values = (data := small(2, 128, 256, dtype=torch.float8_e4m3fn)).float()
    exponents = torch.randint(0, 3, (2, 128, 256 // run), device="cuda")
    scales = (exponents + 127).to(torch.uint8) if run == 32 else (1 + exponents / 2).to(torch.float8_e4m3fn)
    values = values * (2.0**exponents if run == 32 else scales.float()).repeat_interleave(run, -1)
    scaled[(1,)](*data, *scales, c := torch.empty(128, 128, device="cuda"), 256, kind, run, num_stages=2)
    assert torch.equal(c, values[0] @ values[1].T)


def run_mxfp4():
    run_scaled("e2m1")


def run_nvfp4():
    run_scaled("e2m1", 16)


def run_gathered():
    table, rows, out = small(100, 128), torch.randint(0, 100, (32,), device="cuda").int(), small(32, 64)
    gathered[(1,)](TensorDescriptor.from_tensor(table, [1, 64]), rows, out)
    assert torch.equal(out, table[rows.long(), 64:])


for name in sys.argv[1:]:
    globals()[f"run_{name}"]()
