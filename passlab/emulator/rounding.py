"""IEEE rounding in every mode, bit for bit.

An exact result is held as the nearest float64, and the sign of what that leaves out. For a narrower format it is then
*rounded to odd*: if anything was left out, the last bit is set. Rounding that again is the same as rounding once.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import ml_dtypes
import numpy as np

from passlab.emulator.values import DTYPES, UNITS, Array, DType

MODES = ("rn", "rz", "rm", "rp")
TO_WHOLE: dict[str, Callable[[Array], Array]] = {"rn": np.rint, "rz": np.trunc, "rm": np.floor, "rp": np.ceil}
E4M3, E5M2 = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
_F32, _F64 = DTYPES["f32"], DTYPES["f64"]
_TABLES: dict[DType, Array] = {}


def widened(values: Array) -> Array:
    """Narrow floats as float32. A table is several times faster than NumPy's own conversion."""
    if values.itemsize >= 4:
        return values
    unit = UNITS[values.itemsize]
    if values.dtype == DTYPES["bf16"]:
        return (values.view(unit).astype(np.uint32) << 16).view(_F32)
    if values.dtype not in _TABLES:
        _TABLES[values.dtype] = np.arange(256**values.itemsize).astype(unit).view(values.dtype).astype(_F32)
    return _TABLES[values.dtype].take(values.view(unit))


def doubled(values: Array) -> Array:
    return widened(values).astype(_F64, copy=False)


def flushed(values: Array) -> Array:
    """Subnormals become zeros of their sign."""
    unit, finfo = UNITS[values.itemsize], ml_dtypes.finfo(values.dtype)
    bits, sign = values.view(unit), 1 << finfo.bits - 1
    is_tiny = bits & unit.type(sign - (1 << finfo.nmant)) == 0
    return np.where(is_tiny, bits & unit.type(sign), bits).view(values.dtype) if is_tiny.any() else values


def canonical(values: Array) -> Array:
    """Each NaN becomes the one that has all its bits set, but for the sign."""
    is_nan = np.isnan(values)
    if not is_nan.any():
        return values
    unit = UNITS[values.itemsize]
    return np.where(is_nan, unit.type(np.iinfo(unit).max >> 1), values.view(unit)).view(values.dtype)


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """The nearest float64 to a + b, and the rest. After an overflow the rest points back."""
    total = a + b
    share = total - a
    rest = (a - (total - share)) + (b - share)
    if not np.isfinite(total).all():
        rest = np.where(np.isfinite(total), rest, np.where(np.isfinite(a) & np.isfinite(b), -np.sign(total), 0))
    return total, rest


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """Likewise for a * b, if nothing overflows or underflows."""

    def halves(value: Array) -> tuple[Array, Array]:
        scaled = value * (2.0**27 + 1)
        high = scaled - (scaled - value)
        return high, value - high

    product, (a_high, a_low), (b_high, b_low) = a * b, halves(a), halves(b)
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


def to_odd(nearest: Array, rest: Array) -> Array:
    must_move = (rest != 0) & (nearest.view(np.int64) & 1 == 0)
    return np.where(must_move, np.nextafter(nearest, rest * np.inf), nearest) if must_move.any() else nearest


def rounded(nearest: Array, rest: Array | None, dtype: DType, mode: str) -> Array:
    if dtype != _F64:
        return narrowed(nearest if rest is None else to_odd(nearest, rest), dtype, mode)
    if rest is None or mode == "rn":
        return nearest
    goes_down = ~np.signbit(nearest) if mode == "rz" else mode == "rm"
    must_move = np.where(goes_down, rest < 0, rest > 0)
    return np.where(must_move, np.nextafter(nearest, rest * np.inf), nearest)


def narrowed(values: Array, dtype: DType, mode: str) -> Array:
    """From float32 or float64, to float32 or a half type."""
    if mode == "rn" and (values.dtype == _F32 or dtype != DTYPES["bf16"]):  # ml_dtypes goes through float32.
        result = values.astype(dtype)
    else:
        finfo = ml_dtypes.finfo(dtype)
        on_grid, largest = to_precision(values, finfo.nmant, finfo.minexp, TO_WHOLE[mode]), float(finfo.max)
        limits = -largest if mode in ("rz", "rp") else -np.inf, largest if mode in ("rz", "rm") else np.inf
        result = np.where(np.isinf(values), values, np.clip(on_grid, *limits)).astype(dtype)
    return canonical(result) if dtype.itemsize < 4 else result


def to_precision(values: Array, fraction_bits: int, least_exponent: int, to_whole: Callable[[Array], Array]) -> Array:
    """As float64, with no upper limit."""
    values = values.astype(_F64)
    step = np.maximum(np.frexp(values)[1] - 1, least_exponent) - fraction_bits
    return np.ldexp(to_whole(np.ldexp(values, -step)), step)


def by_fractions(exact: Callable[..., Fraction], usual: Array, lanes: Array, *operands: Array) -> tuple[Array, Array]:
    """The nearest float64 and the rest, worked out slowly for those lanes. The others keep their `usual` value."""
    nearest, rest = usual.copy(), np.zeros(usual.shape)
    for operand in operands:
        lanes = lanes & np.isfinite(operand)
    spread = [np.broadcast_to(each, usual.shape) for each in operands]
    for at in zip(*np.nonzero(np.broadcast_to(lanes, usual.shape))):
        if value := exact(*(Fraction(float(each[at])) for each in spread)):
            nearest[at], rest[at] = _nearest(value)
    return nearest, rest


def _nearest(value: Fraction) -> tuple[float, int]:
    sign = 1 if value > 0 else -1
    try:
        nearest = float(value)
    except OverflowError:
        return sign * math.inf, -sign
    return nearest, (value > nearest) - (value < nearest)


def fused(a: Array, b: Array, c: Array, dtype: DType, mode: str) -> Array:
    """a * b + c, rounded once. The operands are float64, with values of that type."""
    if mode == "rm":  # This gives an exact zero its sign.
        return -fused(-a, b, -c, dtype, "rp")
    if dtype == _F64:
        return _fused_doubles(a, b, c, mode)
    product = a * b
    if mode == "rn" and dtype == _F32 and not _may_round_twice(total := product + c):
        return total.astype(_F32)
    return rounded(*two_sum(product, c), dtype, mode)


def _may_round_twice(totals: Array) -> Any:
    """Only a float64 that lies halfway between two float32 can. Among subnormals, halfway is at a higher bit."""
    low_bits = totals.view(np.int64) & (1 << 29) - 1
    sizes = np.abs(totals)
    return (low_bits == 1 << 28).any() or ((sizes < 2.0**-126) & (sizes > 0)).any()


def _fused_doubles(a: Array, b: Array, c: Array, mode: str) -> Array:
    """By Boldo and Melquiond's algorithm where no part of it can leave float64's range, and else by fractions."""
    product, product_rest = two_product(a, b)
    total, total_rest = two_sum(c, product)
    tail = to_odd(*two_sum(total_rest, product_rest))
    is_plain = ~(np.isfinite(a) & np.isfinite(b)) | (a == 0) | (b == 0)
    is_tame = (abs(np.frexp(a)[1]) < 400) & (abs(np.frexp(b)[1]) < 400) & (abs(c) < 2.0**1000)
    usual = np.where(is_plain | ~is_tame | (tail == 0), product + c, total + tail)
    usual = np.where(np.isinf(c) & ~is_plain, c, usual)
    is_slow = ~is_plain & (~is_tame | (mode != "rn"))
    if not is_slow.any():
        return usual
    return rounded(*by_fractions(lambda x, y, z: x * y + z, usual, is_slow, a, b, c), _F64, mode)
