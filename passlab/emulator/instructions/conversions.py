"""`cvt`."""

from __future__ import annotations

from collections.abc import Callable

import ml_dtypes
import numpy as np

from passlab.emulator.decoding import Decoder, Run, decodes
from passlab.emulator.fragments import from_fp4
from passlab.emulator.instructions.floats import element_of, rectified, saturated
from passlab.emulator.rounding import (
    E4M3,
    E5M2,
    MODES,
    TO_WHOLE,
    canonical,
    doubled,
    flushed,
    narrowed,
    rounded,
    to_precision,
    two_sum,
    widened,
)
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import DTYPES, FLOATS, HALF_PAIRS, INTEGERS, Array, DType, bits_of, joined, packed, split

Convert = Callable[[Array], Array]
_BYTE_PAIRS = {"e4m3x2": E4M3, "e5m2x2": E5M2}
_KINDS = (*INTEGERS, *FLOATS, *HALF_PAIRS, *_BYTE_PAIRS, "tf32")
_WHOLE_MODES = {f"{mode}i": function for mode, function in TO_WHOLE.items()}
_F32 = DTYPES["f32"]


@decodes("cvt.rn.f16x2.e2m1x2")
def _from_fp4(d: Decoder) -> Run:
    return d.computes(lambda pair: joined(from_fp4(pair).astype(np.float16)), "b8")


@decodes("cvt")
def _convert(d: Decoder) -> Run:
    result, source = d.one_of(_KINDS), d.one_of(_KINDS)
    convert = _conversion(d, result, source)
    if source.endswith("x2"):
        return d.computes(lambda pair: joined(convert(split(pair, _element(source)))), source)
    if result.endswith("x2"):
        return d.computes(lambda high, low: packed([convert(low), convert(high)]), source, source)
    return d.computes(convert, source)


def _element(kind: str) -> DType:
    return _BYTE_PAIRS.get(kind) or element_of(kind)


def _conversion(d: Decoder, result: str, source: str) -> Convert:
    dtype = _element(result)
    if source in INTEGERS and result in INTEGERS:
        return _between_integers(dtype, d.has("sat"))
    if result in INTEGERS:
        d.has("sat")  # It saturates in any case.
        convert = _to_integer(dtype, _WHOLE_MODES[d.one_of(_WHOLE_MODES)])
    else:
        convert = _to_float(d, result, source)
    if d.has("ftz"):
        return lambda values: _flush_single(convert(_flush_single(values)))
    return convert


def _flush_single(values: Array) -> Array:
    return flushed(values) if values.dtype == _F32 else values


def _between_integers(dtype: DType, saturates: bool) -> Convert:
    def clamp(values: Array) -> Array:
        ours, theirs = np.iinfo(values.dtype), np.iinfo(dtype)
        limits = np.array([max(ours.min, theirs.min), min(ours.max, theirs.max)], values.dtype)
        return np.clip(values, *limits).astype(dtype)

    return clamp if saturates else lambda values: values.astype(dtype)


def _to_integer(dtype: DType, to_whole: Convert) -> Convert:
    limits = np.iinfo(dtype)

    def convert(values: Array) -> Array:
        whole = to_whole(doubled(values))
        is_too_large = whole >= float(limits.max + 1)
        result = np.where(is_too_large, dtype.type(limits.max), np.maximum(whole, limits.min).astype(dtype))
        of_nan = 1 << limits.bits - 1 if 8 in (values.itemsize, dtype.itemsize) else 0
        return np.where(np.isnan(whole), np.array(of_nan, np.uint64).astype(dtype), result)

    return convert


def _to_float(d: Decoder, result: str, source: str) -> Convert:
    saturates, rectifies, stays_finite = d.has("sat"), d.has("relu"), d.has("satfinite")
    convert = _rounding(d, result, source, stays_finite)
    if saturates or rectifies:
        return lambda values: (saturated if saturates else rectified)(convert(values))
    return convert


def _rounding(d: Decoder, result: str, source: str, stays_finite: bool) -> Convert:
    dtype = _element(result)
    if source in INTEGERS:
        mode = d.one_of(MODES)
        return lambda values: _from_integer(values, dtype, mode)
    if result == "tf32":
        mode = d.one_of(("rna", "rn", "rz"))
        return lambda values: to_tf32(values, mode, stays_finite)
    if result == source and (whole_mode := d.choice(_WHOLE_MODES)):
        return lambda values: canonical(_WHOLE_MODES[whole_mode](widened(values)).astype(dtype))
    mode = d.choice(MODES) or "rn"
    if result in _BYTE_PAIRS and not (stays_finite and mode == "rn"):
        raise Unmodelled
    if stays_finite:
        largest = float(ml_dtypes.finfo(dtype).max)
        return lambda values: narrowed(np.clip(widened(values), -largest, largest), dtype, mode)
    if dtype.itemsize >= 4 and dtype.itemsize >= _element(source).itemsize:
        return lambda values: widened(values).astype(dtype, copy=False)
    return lambda values: narrowed(widened(values), dtype, mode)


def _from_integer(values: Array, dtype: DType, mode: str) -> Array:
    if values.itemsize < 8:
        return rounded(values.astype(np.float64), None, dtype, mode)
    low = values & values.dtype.type(2**32 - 1)
    return rounded(*two_sum((values - low).astype(np.float64), low.astype(np.float64)), dtype, mode)


def to_tf32(values: Array, mode: str, stays_finite: bool = False) -> Array:
    """A float32 whose 13 low bits are zero."""
    to_whole = TO_WHOLE.get(mode, lambda scaled: np.trunc(scaled + np.copysign(0.5, scaled)))
    result = to_precision(values, 10, -126, to_whole)
    if stays_finite:
        result = np.clip(result, -(largest := (2 - 2.0**-10) * 2.0**127), largest)
    return (bits_of(canonical(result.astype(_F32))) >> 13 << 13).view(_F32)
