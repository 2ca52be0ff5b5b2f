"""Floating-point arithmetic.

Results are exact to the bit where the ISA fixes them. An approximate instruction gives the correctly rounded value,
which is within its error. A multiply and an add stay apart, though ptxas may fuse those that name no rounding mode.
A NaN of f32 or f64 may have any bits.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction

import ml_dtypes
import numpy as np

from passlab.emulator.decoding import Decoder, Run, decodes
from passlab.emulator.rounding import (
    MODES,
    by_fractions,
    canonical,
    doubled,
    flushed,
    fused,
    narrowed,
    rounded,
    widened,
)
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import DTYPES, EVERYONE, FLOATS, HALF_PAIRS, HALVES, Array, DType, bits_of, joined, split

Function = Callable[..., Array]
KINDS = (*FLOATS, *HALF_PAIRS)
_OF_ARITHMETIC = (*KINDS, "f32x2")
_F32, _F64 = DTYPES["f32"], DTYPES["f64"]
_ONE = np.ones((1, 1))
_LINEAR_IN = {"mul": (0,), "div": (0,), "fma": (0, 2), "mad": (0, 2)}
_APPROXIMATE: dict[str, Function] = {
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
}


def element_of(kind: str) -> DType:
    return DTYPES[kind.removesuffix("x2")]


def saturated(values: Array) -> Array:
    """Within 0 and 1. NaN becomes 0."""
    wide = widened(values)
    return np.where(wide > 0, np.minimum(wide, 1), 0).astype(values.dtype)


def rectified(values: Array) -> Array:
    return np.where(widened(values) <= 0, values.dtype.type(0), values)


def _flushing(function: Function, linear_in: Collection[int], operands: Sequence[Array]) -> Array:
    """A result that rounds to the least normal number only for want of bits is flushed too.

    Doubling the operands that it is `linear_in` gives it those bits.
    """
    values = [flushed(each) for each in operands]
    result = flushed(function(*values))
    least = float(ml_dtypes.finfo(result.dtype).tiny)
    if not linear_in or not (is_least := abs(widened(result)) == least).any():
        return result
    twice = function(*(each + each if at in linear_in else each for at, each in enumerate(values)))
    is_tiny = is_least & (abs(widened(twice)) < 2 * least)
    return np.where(is_tiny, _with_sign(np.zeros_like(result), bits_of(result)), result)


def _computes(d: Decoder, kind: str, function: Function, count: int, may_saturate: bool = False) -> Run:
    """`function` is of single values. This adds the modifiers that most instructions have, and pairs."""
    flushes, saturates, rectifies = d.has("ftz"), may_saturate and d.has("sat"), may_saturate and d.has("relu")
    is_pair, element, linear_in = kind.endswith("x2"), element_of(kind), _LINEAR_IN.get(d.instruction.opcode, ())
    if not (flushes or saturates or rectifies or is_pair):
        return d.computes(function, *[kind] * count)

    def whole(*operands: Array) -> Array:
        values = [split(each, element) for each in operands] if is_pair else operands
        result = _flushing(function, linear_in, values) if flushes else function(*values)
        result = saturated(result) if saturates else rectified(result) if rectifies else result
        return joined(result) if is_pair else result

    return d.computes(whole, *[kind] * count)


@decodes("add", "sub", "mul", floats=True)
def _arithmetic(d: Decoder) -> Run:
    kind, mode, opcode = d.one_of(_OF_ARITHMETIC), d.choice(MODES) or "rn", d.instruction.opcode
    element, native = element_of(kind), {"add": np.add, "sub": np.subtract, "mul": np.multiply}[opcode]

    def in_halves(a: Array, b: Array) -> Array:
        """Rounding twice does no harm where the first format is over twice as wide."""
        wide = widened if element == DTYPES["f16"] else doubled
        return narrowed(native(wide(a), wide(b)), element, "rn")

    def directed(a: Array, b: Array) -> Array:
        x, y = doubled(a), doubled(b)
        if opcode == "mul":
            return fused(x, y, np.copysign(0.0, x * y), element, mode)
        return fused(x, _ONE, y if opcode == "add" else -y, element, mode)

    function = directed if mode != "rn" else in_halves if element.itemsize == 2 else native
    if kind == "f32" and opcode != "mul" and (half := d.choice(HALVES)):  # Only the first operand is so narrow.
        return d.computes(lambda a, b: function(widened(a), b), half, kind)
    return _computes(d, kind, function, 2, may_saturate=True)


@decodes("fma", "mad", floats=True)
def _multiply_and_add(d: Decoder) -> Run:
    kind, mode = d.one_of(_OF_ARITHMETIC), d.one_of(MODES)
    element = element_of(kind)

    def function(a: Array, b: Array, c: Array) -> Array:
        return fused(doubled(a), doubled(b), doubled(c), element, mode)

    if kind == "f32" and (half := d.choice(HALVES)):
        return d.computes(function, half, half, kind)
    return _computes(d, kind, function, 3, may_saturate=True)


def _quotient(a: Array, b: Array, mode: str) -> Array:
    if mode == "rn":
        return a / b
    if a.dtype == _F32:  # A quotient of two float32 that is not one itself is too far from any for float64 to hide it.
        return narrowed(doubled(a) / doubled(b), _F32, mode)
    return rounded(*by_fractions(Fraction.__truediv__, a / b, b != 0, a, b), _F64, mode)


def _root(a: Array, mode: str) -> Array:
    if mode == "rn":
        return np.sqrt(a)
    if a.dtype == _F32:
        return narrowed(np.sqrt(doubled(a)), _F32, mode)
    root = np.sqrt(a)
    sign, _ = by_fractions(
        lambda x, r: Fraction(1 if x > r * r else -(x < r * r)), np.zeros(a.shape), EVERYONE, a, root
    )
    return rounded(root, sign, _F64, mode)


@decodes("div", floats=True)
def _divide(d: Decoder) -> Run:
    kind, mode = d.one_of(("f32", "f64")), d.one_of((*MODES, "full", "approx"))
    if mode == "approx":  # It multiplies by a reciprocal, which is zero for the largest divisors.
        return _computes(d, kind, lambda a, b: np.where(abs(b) > 2.0**126, a * np.copysign(_F32.type(0), b), a / b), 2)
    return _computes(d, kind, lambda a, b: _quotient(a, b, "rn" if mode == "full" else mode), 2)


@decodes(*_APPROXIMATE)
def _function(d: Decoder) -> Run:
    kind, opcode, mode = d.one_of(KINDS), d.instruction.opcode, d.one_of((*MODES, "approx"))
    element, function = element_of(kind), _APPROXIMATE[opcode]
    if mode != "approx" and opcode == "rcp":
        return _computes(d, kind, lambda a: _quotient(np.ones((1, 1), element), a, mode), 1)
    if mode != "approx" and opcode == "sqrt":
        return _computes(d, kind, lambda a: _root(a, mode), 1)
    if mode != "approx":
        raise Unmodelled
    if element == _F64 and "ftz" in d.modifiers:  # It works on the upper halves of its operand and its result.
        return _computes(d, kind, lambda a: _upper_half(canonical(function(_upper_half(a)))), 1)
    return _computes(d, kind, lambda a: rounded(function(doubled(a)), None, element, "rn"), 1)


def _upper_half(values: Array) -> Array:
    return (bits_of(values) & np.uint64(0xFFFFFFFF << 32)).view(_F64)


def _sign_bit(values: Array) -> Array:
    return np.array(1 << 8 * values.itemsize - 1, bits_of(values).dtype)


def _magnitude(values: Array) -> Array:
    return (bits_of(values) & ~_sign_bit(values)).view(values.dtype)


def _with_sign(values: Array, signs: Array) -> Array:
    return (bits_of(_magnitude(values)) | signs & _sign_bit(values)).view(values.dtype)


@decodes("abs", floats=True)
def _absolute(d: Decoder) -> Run:
    return _computes(d, d.one_of(KINDS), _magnitude, 1)


@decodes("neg", floats=True)
def _negate(d: Decoder) -> Run:
    return _computes(d, d.one_of(KINDS), lambda a: _with_sign(a, ~bits_of(a)), 1)


@decodes("copysign")
def _copy_sign(d: Decoder) -> Run:
    kind = d.one_of(("f32", "f64"))
    return d.computes(lambda a, b: _with_sign(b, bits_of(a)), kind, kind)


def extreme(a: Array, b: Array, is_min: bool, spreads_nan: bool = False) -> Array:
    """-0 is less than +0. A NaN loses, unless it spreads."""
    x, y = widened(a), widened(b)
    if a.itemsize >= 4 and (abs(usual := np.minimum(x, y) if is_min else np.maximum(x, y)) > 0).all():
        return usual
    takes_a = (
        ((x < y) if is_min else (x > y)) | ((x == y) & (np.signbit(x) == is_min)) | np.isnan(x if spreads_nan else y)
    )
    return canonical(np.where(takes_a, bits_of(a), bits_of(b)).view(a.dtype))


@decodes("min", "max", floats=True)
def _extreme(d: Decoder) -> Run:
    kind, is_min, spreads_nan = d.one_of(KINDS), d.instruction.opcode == "min", d.has("NaN")
    if kind == "f32" and len(d.operands) == 4:
        prepared = _magnitude if d.has("abs") else np.asarray
        pair = functools.partial(extreme, is_min=is_min, spreads_nan=spreads_nan)
        return _computes(d, kind, lambda *values: functools.reduce(pair, map(prepared, values)), 3)
    if not d.has("xorsign"):
        return _computes(d, kind, lambda a, b: extreme(a, b, is_min, spreads_nan), 2)
    d.need("abs")

    def of_magnitudes(a: Array, b: Array) -> Array:
        return canonical(
            _with_sign(extreme(_magnitude(a), _magnitude(b), is_min, spreads_nan), bits_of(a) ^ bits_of(b))
        )

    return _computes(d, kind, of_magnitudes, 2)


@decodes("testp")
def _classify(d: Decoder) -> Run:
    kind = d.one_of(("f32", "f64"))
    tiny = np.finfo(DTYPES[kind]).tiny
    tests: dict[str, Function] = {
        "finite": np.isfinite,
        "infinite": np.isinf,
        "number": lambda a: ~np.isnan(a),
        "notanumber": np.isnan,
        "normal": lambda a: np.isfinite(a) & ((abs(a) >= tiny) | (a == 0)),  # The ISA counts zeros as normal.
        "subnormal": lambda a: (abs(a) < tiny) & (a != 0),
    }
    return d.computes(tests[d.one_of(tests)], kind)
