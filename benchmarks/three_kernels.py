"""Launches one kernel and prints the seconds it took: three_kernels.py matmul|softmax|attention DEVICE."""

import sys
import time

import torch
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, N: tl.constexpr, TILE: tl.constexpr, STEP: tl.constexpr):
    i = tl.program_id(0) * TILE + tl.arange(0, TILE)
    j = tl.program_id(1) * TILE + tl.arange(0, TILE)
    k = tl.arange(0, STEP)
    left, right = a + i[:, None] * N + k[None, :], b + k[:, None] * N + j[None, :]
    total = tl.zeros([TILE, TILE], tl.float32)
    for at in range(0, N, STEP):
        x, y = tl.load(left, k[None, :] < N - at, 0.0), tl.load(right, k[:, None] < N - at, 0.0)
        total = tl.dot(x, y, total)
        left, right = left + STEP, right + STEP * N
    tl.store(c + i[:, None] * N + j[None, :], total.to(tl.float16))


@triton.jit
def softmax(src, dst, width, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    x = tl.load(src + tl.program_id(0) * width + i, i < width, -float("inf"))
    e = tl.exp(x - tl.max(x, 0))
    tl.store(dst + tl.program_id(0) * width + i, e / tl.sum(e, 0), i < width)


@triton.jit
def attention(q, k, v, out, T: tl.constexpr, D: tl.constexpr, TILE: tl.constexpr):
    head = tl.program_id(1) * T * D
    tile = tl.arange(0, TILE)[:, None] * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + head + tl.program_id(0) * TILE * D + tile)
    best, norm = tl.full([TILE], -float("inf"), tl.float32), tl.zeros([TILE], tl.float32)
    total = tl.zeros([TILE, D], tl.float32)
    for at in range(0, T, TILE):
        scores = tl.dot(queries, tl.trans(tl.load(k + head + at * D + tile))) * 0.125
        new_best = tl.maximum(best, tl.max(scores, 1))
        weights, fade = tl.exp(scores - new_best[:, None]), tl.exp(best - new_best)
        norm, best = norm * fade + tl.sum(weights, 1), new_best
        total = tl.dot(weights.to(tl.float16), tl.load(v + head + at * D + tile), total * fade[:, None])
    tl.store(out + head + tl.program_id(0) * TILE * D + tile, (total / norm[:, None]).to(tl.float16))


name, device = sys.argv[1:]
shape = {"matmul": (3, 1024, 1024), "softmax": (2, 4096, 1000), "attention": (4, 8, 1024, 64)}[name]
tensors = [
    each.to(device, torch.float32 if name == "softmax" else torch.float16, copy=True) for each in torch.randn(shape)
]
started = time.perf_counter()
if name == "matmul":
    matmul[(16, 16)](*tensors, 1024, 64, 32)
elif name == "softmax":
    softmax[(4096,)](*tensors, 1000, 1024)
else:
    attention[(16, 8)](*tensors, 1024, 64, 64)
print(time.perf_counter() - started)
