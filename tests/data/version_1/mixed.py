import torch
import triton
import triton.language as tl


@triton.jit
def double(src, dst):
    i = tl.arange(0, 256)
    tl.store(dst + i, 2 * tl.load(src + i))


@triton.jit
def odd_range(dst):
    tl.store(dst + tl.arange(0, 3), 1.0)


@triton.jit
def recode(src, dst):
    i = tl.arange(0, 256)
    tl.store(dst + i, tl.load(src + i).to(tl.float8e4nv))


@triton.jit
def wide(dst):
    tl.store(dst, 1.0)

@triton.jit
def sum_of_peaks(x, out, tiles, R: tl.constexpr, C: tl.constexpr):
    r = tl.arange(0, R)
    total = tl.zeros((R,), tl.float32)
    for t in range(tiles):
        total += tl.max(tl.load(x + t * R * C + r[:, None] * C + tl.arange(0, C)[None, :]), 1)
    tl.store(out + r, total)


x = torch.ones(4, 16, 256, device="cuda")
out = torch.empty(16, device="cuda")
sum_of_peaks[(1,)](x, out, 4, R=16, C=256)
source = torch.arange(1.0, 257.0, device="cuda")
double[(1,)](source, torch.zeros_like(source))
odd_range[(1,)](source)
recode[(1,)](source.to(torch.float8_e5m2), source.to(torch.float8_e4m3fn))
wide[(1,)](source, num_warps=64)
import absent
