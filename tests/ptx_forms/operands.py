"""Operands: every pair of edge cases first, and then random ones. They depend on no library's random numbers."""

import functools
import hashlib

import ml_dtypes
import numpy as np

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
FLOATS |= {"tf32": np.float32, "e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}
_EDGES = 32


def noise(seed, count):
    return np.frombuffer(hashlib.shake_128(seed.encode()).digest(8 * count), np.uint64)


def width(kind):
    """In bytes, of the register that holds it."""
    name = kind.split(":")[0]
    if name.endswith("x2"):
        return 2 * width(name[:-2])
    return np.dtype(FLOATS[name]).itemsize if name in FLOATS else 4 if name == "pred" else int(name[1:]) // 8


def _bits(values, dtype):
    with np.errstate(all="ignore"):
        return (
            np.asarray(values, np.float64).astype(dtype).view(f"uint{8 * np.dtype(dtype).itemsize}").astype(np.uint64)
        )


def _edges(kind):
    if kind not in FLOATS:
        top = 1 << 8 * width(kind) - 1
        positive = [1, 2, 3, 7, 31, 32, 33, 127, 128, 255, 2**15, 2**24 + 1, 2**31, top - 1, top // 2 + 1]
        return np.array([each % (2 * top) for each in (0, top, *positive, *(-each for each in positive))], np.uint64)
    info = ml_dtypes.finfo(FLOATS[kind])
    tiny, eps, least = float(info.tiny), float(info.eps), float(info.smallest_subnormal)
    sizes = [0, least, tiny - least, tiny, eps / 2, 0.5, 1 - eps / 2, 1, 1 + eps, 1.5, 2.5, 464, 65520, 2**31]
    sizes += [float(info.max), np.inf]
    return _bits([*sizes, *(-float(each) for each in sizes[:-2]), -np.inf, np.nan], FLOATS[kind])


def small_whole(kind, seed, count):
    """Bytes of elements from -3 to 3, whose products add up exactly in any order."""
    values = (noise(seed, count // width(kind)) % np.uint64(7)).astype(np.int64) - 3
    return values.astype(FLOATS.get(kind, f"int{8 * width(kind)}")).tobytes()


@functools.cache
def operand(kind, position, lanes):
    """The bits for each lane. A kind may be `type:N` for numbers under N, or `register:small:element`."""
    seed, (name, *detail) = f"{kind} {position}", kind.split(":")
    random, other = noise(seed, lanes), noise(seed + "'", lanes)
    if detail[1:]:
        return np.frombuffer(small_whole(detail[1], seed, lanes * width(name)), f"uint{8 * width(name)}").astype(
            np.uint64
        )
    if detail or name == "pred":
        return random % np.uint64(int(detail[0]) if detail else 2)
    if name.endswith("x2"):
        low = operand(name[:-2], position, lanes)
        return low | low[::-1] << np.uint64(4 * width(name))
    lane, whole = np.arange(lanes), random >> np.uint64(64 - 8 * width(name))
    edges = _edges(name)[(lane // _EDGES**position if position < 2 else other.astype(np.int64)) % _EDGES]
    if name in FLOATS:  # Of like size, and with few bits set, so that they cancel and tie.
        digits = (other >> np.uint64(8)).astype(np.int64) % np.where(lane % 4 == 1, 2**13, 2**53)
        scale = np.frexp(digits.astype(np.float64))[1] - (other % np.uint64(24)).astype(np.int64) + 12
        tame = _bits(np.ldexp(digits * np.where(random % np.uint64(2), 1.0, -1.0), -scale), FLOATS[name])
    else:
        tame = whole >> other % np.uint64(8 * width(name))
    return np.where(lane < _EDGES**2, edges, np.where(lane % 2, tame, whole))
