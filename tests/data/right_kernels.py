"""Ordinary kernels that are right, on ordinary and on awkward data: right_kernels.py [GROUP...]

Nothing here may be blamed. The script has no checks of its own, so only the reference judges.
"""

import itertools
import math
import sys

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

torch.manual_seed(0)
F16, BF16, F32, F64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
HOPPER = torch.cuda.get_device_capability() >= (9, 0)
SERIAL = itertools.count()
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 1e-40, -1e-40, 1e-45, 1.2e-38, 3e38, -3e38, 88.7228, -103.9, 65519.0]
SPECIAL += [float("inf"), -float("inf"), float("nan")]


def normal(*shape, dtype=F32, scale=1.0, mean=0.0):
    return (torch.randn(*shape) * scale + mean).to(dtype).cuda()


def output(*shape, dtype=F32):
    """Each has an allocation of another size, so that no call is taken for a repeat of an earlier one."""
    size = math.prod(shape)
    return torch.zeros(size + next(SERIAL)).to(dtype).cuda()[:size].view(shape)


def awkward(size, dtype=F32):
    """Values near 0, near 1 and of every magnitude, and the special ones."""
    quarter = size // 4
    wide = torch.randn(quarter) * 2.0 ** torch.randint(-140, 127, (quarter,)).float()
    parts = [torch.randn(quarter), torch.randn(quarter) * 40, 1 + torch.randn(quarter) * 1e-3, wide]
    values = torch.cat(parts)
    values[: 8 * len(SPECIAL)] = torch.tensor(SPECIAL).repeat(8)
    return values[torch.randperm(size)].to(dtype).cuda()


# Rows.


@triton.jit
def softmax(x, out, lse, width, B: tl.constexpr):
    i, row = tl.arange(0, B), tl.program_id(0)
    v = tl.load(x + row * width + i, i < width, -float("inf")).to(tl.float32)
    e = tl.exp(v - tl.max(v, 0))
    tl.store(out + row * width + i, e / tl.sum(e, 0), i < width)
    tl.store(lse + row, tl.max(v, 0) + tl.log(tl.sum(e, 0)))


@triton.jit
def layernorm(x, w, out, rstds, width, B: tl.constexpr):
    i, row = tl.arange(0, B), tl.program_id(0)
    v = tl.load(x + row * width + i, i < width, 0.0).to(tl.float32)
    centred = tl.where(i < width, v - tl.sum(v, 0) / width, 0.0)
    rstd = 1 / tl.sqrt(tl.sum(centred * centred, 0) / width + 1e-5)
    tl.store(rstds + row, rstd)
    tl.store(out + row * width + i, centred * rstd * tl.load(w + i, i < width), i < width)


@triton.jit
def welford(mean, m2, count, other_mean, other_m2, other_count):
    delta, total = other_mean - mean, count + other_count
    share = other_count / total
    return mean + delta * share, m2 + other_m2 + delta * delta * count * share, total


@triton.jit
def decayed(a, b, c, d):
    return a * c, b * c + d


@triton.jit
def statistics(x, variance, naive, best, running, recurrent, B: tl.constexpr):
    i, row = tl.arange(0, B), tl.program_id(0)
    v = tl.load(x + row * B + i)
    _, m2, _ = tl.reduce((v, tl.zeros_like(v), tl.full([B], 1, v.dtype)), 0, welford)
    tl.store(variance + row, m2 / B)
    tl.store(naive + row, tl.sum(v * v) / B - (tl.sum(v) / B) * (tl.sum(v) / B))
    tl.store(best + row, tl.argmax(v, 0))
    tl.store(running + row * B + i, tl.cumsum(v, 0))
    tl.store(recurrent + row * B + i, tl.associative_scan((tl.sigmoid(v), v), 0, decayed)[1])


@triton.jit
def any_best(x, best, B: tl.constexpr):
    v = tl.load(x + tl.program_id(0) * B + tl.arange(0, B))
    tl.store(best + tl.program_id(0), tl.argmax(tl.floor(v) * 0.3, 0, tie_break_left=False))


@triton.jit
def totals(x, by_row, by_column, peak, steps):
    i, j = tl.program_id(0) * 16 + tl.arange(0, 16), tl.arange(0, 256)
    total = tl.zeros([16], x.dtype.element_ty)
    for step in range(steps):
        tile = tl.load(x + (i[:, None] * steps + step) * 256 + j[None, :])
        total += tl.sum(tile, 1).to(total.dtype)
        tl.atomic_add(by_column + j, tl.sum(tile.to(tl.float32), 0))
        tl.atomic_max(peak, tl.max(tile.to(tl.float32) * 0.3))
    tl.store(by_row + i, total)


@triton.jit
def quantise(x, q, scales, B: tl.constexpr, LIMIT: tl.constexpr):
    i, row = tl.arange(0, B), tl.program_id(0)
    v = tl.load(x + row * B + i).to(tl.float32)
    scale = tl.max(tl.abs(v)) / LIMIT
    v = tl.clamp(v / scale, -LIMIT, LIMIT)
    tl.store(q + row * B + i, (libdevice.rint(v) if LIMIT == 127 else v).to(q.dtype.element_ty))
    tl.store(scales + row, scale)


def row_data():
    outlier = normal(64, 1024)
    outlier[3] *= 1e6
    return normal(64, 1024), normal(64, 1024, scale=30), normal(64, 1024, mean=1000), outlier


def norms():
    for x in row_data():
        for dtype in (F32, F16, BF16):
            narrow = x[:, :1000].to(dtype).contiguous()
            softmax[(64,)](narrow, output(64, 1000, dtype=dtype), output(64), 1000, 1024)
            layernorm[(64,)](narrow, normal(1000, dtype=dtype), output(64, 1000, dtype=dtype), output(64), 1000, 1024)


def reductions():
    with_nan = normal(64, 1024)
    with_nan[::3, 5::97] = float("nan")
    for x in (*row_data(), with_nan, torch.full((64, 1024), 0.1).cuda()):
        best = output(64, dtype=torch.int32)
        any_best[(64,)](x, output(64, dtype=torch.int32), 1024)
        statistics[(64,)](x, output(64), output(64), best, output(64, 1024), output(64, 1024), 1024)
        for dtype in (F32, F16, F64):
            totals[(4,)](x.to(dtype), output(64, dtype=dtype), output(256), output(1), 4)


def quantisation():
    for x in row_data():
        for dtype in (F32, BF16):
            quantise[(64,)](x.to(dtype), output(64, 1024, dtype=torch.int8), output(64), 1024, 127)
            if HOPPER:
                quantise[(64,)](x.to(dtype), output(64, 1024, dtype=E4M3), output(64), 1024, 448)


# Dots.


@triton.jit
def matmul(a, b, c, depth, PRECISION: tl.constexpr, TOTAL: tl.constexpr):
    i, j, k = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 64), tl.arange(0, 32)
    total = tl.zeros([64, 64], TOTAL)
    for at in range(0, depth, 32):
        left, right = (
            tl.load(a + i[:, None] * depth + at + k[None, :]),
            tl.load(b + j[None, :] * depth + at + k[:, None]),
        )
        if tl.program_id(0) == 0:
            total += tl.dot(left, right, input_precision=PRECISION, out_dtype=TOTAL)
        else:
            total = tl.dot(left, right, total, input_precision=PRECISION, out_dtype=TOTAL)
    tl.store(c + i[:, None] * 64 + j[None, :], total)


def multiply(dtype, precision=None, total=tl.float32, out=F32):
    for depth, mean in ((32, 0), (2048, 0), (512, 1)):
        a, b = normal(128, depth, dtype=dtype, mean=mean), normal(64, depth, dtype=dtype, mean=mean)
        matmul[(2,)](a, b, output(128, 64, dtype=out), depth, precision, total)
    a, b = (torch.randint(-400, 400, (rows, 32)).to(dtype).cuda() for rows in (128, 64))
    matmul[(2,)](a, b, output(128, 64, dtype=out), 32, precision, total)


def half_dots():
    for dtype in (F16, BF16):
        multiply(dtype)
        multiply(dtype, out=dtype)
    multiply(F16, total=tl.float16, out=F16)
    for dtype in (E5M2, E4M3) if HOPPER else (E5M2,):
        multiply(dtype)


def single_dots():
    for precision in ("tf32", "tf32x3", "ieee", "bf16x3", "bf16x6"):
        multiply(F32, precision)


@triton.jit
def attention(q, k, v, out):
    i, d = tl.arange(0, 64), tl.arange(0, 64)
    tile, rows = i[:, None] * 64 + d[None, :], tl.program_id(0) * 64 + i
    queries = tl.load(q + tl.program_id(0) * 4096 + tile)
    best, norm, total = (
        tl.full([64], -float("inf"), tl.float32),
        tl.zeros([64], tl.float32),
        tl.zeros([64, 64], tl.float32),
    )
    for at in range(0, (tl.program_id(0) + 1) * 64, 64):
        scores = tl.dot(queries, tl.trans(tl.load(k + at * 64 + tile))) * 0.18
        scores += tl.where(rows[:, None] >= at + i[None, :], 0, -1e6)
        new_best = tl.maximum(best, tl.max(scores, 1))
        weights, fade = tl.exp2(scores - new_best[:, None]), tl.exp2(best - new_best)
        norm, best = norm * fade + tl.sum(weights, 1), new_best
        total = tl.dot(weights.to(queries.dtype), tl.load(v + at * 64 + tile), total * fade[:, None])
    tl.store(out + tl.program_id(0) * 4096 + tile, total / norm[:, None])


@triton.jit
def layers(x, w, out, depth):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    h = tl.load(x + tile)
    for layer in range(depth):
        z = tl.dot(h, tl.load(w + layer * 4096 + tile)) * 0.2
        h = (z * tl.sigmoid(z)).to(h.dtype)
    tl.store(out + tile, h)


def chains():
    for dtype in (F16, BF16, F32):
        for scale in (1, 4):
            q, k, v = (normal(512, 64, dtype=dtype, scale=scale) for _ in range(3))
            attention[(8,)](q, k, v, output(512, 64, dtype=dtype))
        for depth in (2, 8):
            layers[(1,)](
                normal(64, 64, dtype=dtype), normal(8, 64, 64, dtype=dtype), output(64, 64, dtype=dtype), depth
            )


@triton.jit
def split_product(a, b, scales, c):
    i, k = tl.arange(0, 64), tl.program_id(0) * 64 + tl.arange(0, 64)
    part = tl.dot(tl.load(a + i[:, None] * 2048 + k[None, :]), tl.load(b + i[None, :] * 2048 + k[:, None]))
    tl.atomic_add(c + i[:, None] * 64 + i[None, :], part * tl.load(scales + i)[:, None])


@triton.jit
def linear_attention(q, k, v, gates, out):
    i = tl.arange(0, 64)
    tile, state = i[:, None] * 64 + i[None, :], tl.zeros([64, 64], tl.float32)
    for chunk in range(8):
        queries, keys, values = tl.load(q + tile), tl.load(k + tile), tl.load(v + tile)
        decay = tl.cumsum(-tl.abs(tl.load(gates + chunk * 64 + i)) * 0.05, 0)
        scores = tl.dot(queries, tl.trans(keys)) * tl.exp(decay[:, None] - decay[None, :])
        inside = tl.dot(tl.where(i[:, None] >= i[None, :], scores, 0).to(values.dtype), values)
        tl.store(out + tile, inside + tl.dot(queries, state.to(queries.dtype)) * tl.exp(decay)[:, None])
        state = state * tl.exp(tl.min(decay)) + tl.dot(tl.trans(keys), values)
        tile += 4096


@triton.jit
def adam(weights, first, second, gradients, seed):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    gradient = tl.where(tl.rand(seed, i) > 0.1, tl.load(gradients + i) / 0.9, 0) + tl.randn(seed, i) * 0.01
    m, v = 0.9 * tl.load(first + i) + 0.1 * gradient, 0.99 * tl.load(second + i) + 0.01 * gradient * gradient
    tl.store(first + i, m)
    tl.store(second + i, v)
    tl.store(weights + i, tl.load(weights + i) - 1e-3 * m / (tl.sqrt(v) + 1e-8))


@triton.jit
def mixed(x, y, rotated, fused, ordered, products, chosen):
    row, i = tl.program_id(0), tl.program_id(0) * 64 + tl.arange(0, 64)
    a, b = tl.load(x + i), tl.load(y + i)
    angle = row * 60 * tl.exp(tl.arange(0, 64) * -0.14)
    tl.store(rotated + i, a * tl.cos(angle) - b * tl.sin(angle))
    tl.store(fused + i, (a.to(tl.float32) * b.to(tl.float32)).to(a.dtype) - a)
    tl.store(ordered + i, tl.sort(a.to(tl.float32) * 0.3))
    tl.store(products + i, tl.cumprod(1 + a.to(tl.float32) * 0.1, 0))
    if tl.sum(a.to(tl.float32) * 0.3) > 0:
        tl.store(chosen + row, tl.load(y + tl.argmax(a * b, 0)))


def training():
    for dtype in (F16, torch.int8):
        a, b = normal(2, 64, 2048, dtype=dtype, scale=20)
        split_product[(32,)](a, b, normal(64), output(64, 64))
    for dtype in (BF16, F32):
        linear_attention[(1,)](*normal(3, 512, 64, dtype=dtype), normal(512), output(512, 64, dtype=dtype))
    adam[(8,)](normal(4096), output(4096), output(4096), normal(4096), 7)
    for dtype in (F16, BF16, F32):
        mixed[(64,)](*normal(2, 4096, dtype=dtype), *(output(4096, dtype=dtype) for _ in range(5)))


# Elementwise.


@triton.jit
def elementwise(x, y, out, FAMILY: tl.constexpr):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    a, b = tl.load(x + i), tl.load(y + i)
    if FAMILY == "tl":
        results = (
            tl.exp(a), tl.exp2(a), tl.log(a), tl.log2(a), tl.sin(a), tl.cos(a), tl.sqrt(a), tl.rsqrt(a), tl.erf(a),
            tl.floor(a), tl.ceil(a), tl.abs(a), tl.sigmoid(a), a / b, tl.fma(a, b, a), a * b + a,
        )  # fmt: skip
    elif FAMILY == "precise":
        results = (tl.div_rn(a, b), tl.sqrt_rn(a), tl.fdiv(a, b), 1 / a)
    elif FAMILY == "order":
        results = (
            tl.maximum(a, b), tl.minimum(a, b), tl.maximum(a, b, tl.PropagateNan.ALL), tl.clamp(a, -2.0, 2.0),
            tl.clamp(a, 0.0, 6.0, tl.PropagateNan.ALL), tl.clamp(a, -b, b), tl.where(a * b > a, a, b), a * b - b, -a,
        )  # fmt: skip
    elif FAMILY == "circular":
        results = (
            libdevice.tan(a), libdevice.asin(a), libdevice.acos(a), libdevice.atan(a), libdevice.atan2(a, b),
            libdevice.sinh(a), libdevice.cosh(a), libdevice.tanh(a), libdevice.asinh(a), libdevice.acosh(a),
            libdevice.atanh(a),
        )  # fmt: skip
    elif FAMILY == "powers":
        results = (
            libdevice.expm1(a), libdevice.exp10(a), libdevice.log10(a), libdevice.log1p(a), libdevice.hypot(a, b),
            libdevice.pow(a, b), libdevice.pow(a, i % 41 - 20), libdevice.rcp_rn(a), libdevice.div_rz(a, b),
            libdevice.cbrt(tl.where(tl.abs(a) < 1.2e-38, 0, a)),  # Of a subnormal, it is wrong.
        )  # fmt: skip
    elif FAMILY == "whole":
        results = (
            libdevice.trunc(a), libdevice.rint(a), libdevice.round(a), libdevice.nearbyint(a), libdevice.fmod(a, b),
            libdevice.copysign(a, b), libdevice.signbit(a), libdevice.isinf(a), libdevice.isnan(a),
        )  # fmt: skip
    else:
        results = (
            libdevice.fast_expf(a), libdevice.fast_exp10f(a), libdevice.fast_logf(a), libdevice.fast_log2f(a),
            libdevice.fast_log10f(a), libdevice.fast_sinf(a), libdevice.fast_cosf(a), libdevice.fast_tanf(a),
            libdevice.fast_powf(a, b), libdevice.fast_dividef(a, b),
        )  # fmt: skip
    for row in tl.static_range(len(results)):
        tl.store(out + row * 4096 + i, results[row])


def apply(family, *dtypes):
    for dtype in dtypes:
        for x, y in ((awkward(4096, dtype), awkward(4096, dtype)), normal(2, 4096, dtype=dtype)):
            elementwise[(8,)](x, y, output(16, 4096, dtype=dtype), family)


def functions():
    apply("tl", F32, F64)
    apply("precise", F32)
    apply("order", F32, F16, BF16)


def library():
    for family in ("circular", "powers", "whole"):
        apply(family, F32, F64)
    apply("fast", F32)


@triton.jit
def cast(x, out, ROUNDING: tl.constexpr):
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty, fp_downcast_rounding=ROUNDING))


def convert(x, dtype, rounding=None):
    cast[(8,)](x, output(4096, dtype=dtype), rounding)


def float_casts():
    for source in (F64, F32, F16, BF16):
        for target in (each for each in (F64, F32, F16, BF16) if each != source):
            convert(awkward(4096, source), target)
    for target in (F16, BF16):
        convert(awkward(4096), target, "rtz")


def small_casts():
    """Not before Hopper, where the conversions are done in software, and break ties the wrong way."""
    for small in (E4M3, E5M2) if HOPPER else ():
        for wide in (F32, F16, BF16):
            convert(awkward(4096, wide), small)
            every = torch.arange(4096).to(torch.uint8).view(small)
            convert(every.where(every.float().isfinite(), every[0]).cuda(), wide)


def integer_casts():
    for integer in (torch.int8, torch.uint8, torch.int32, torch.int64):
        limits = torch.iinfo(integer)
        whole = torch.randint(limits.min, limits.max, (4096,)) >> torch.randint(0, limits.bits, (4096,))
        for floating in (F64, F32, F16):
            convert(whole.to(integer).cuda(), floating)
        convert((torch.rand(4096) * 100).cuda(), integer)


GROUPS = [norms, reductions, quantisation, half_dots, single_dots, chains, training, functions, library]
GROUPS += [float_casts, small_casts, integer_casts]
for group in GROUPS:
    if group.__name__ in sys.argv[1:] or not sys.argv[1:]:
        group()
