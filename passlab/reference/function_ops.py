"""Division and the mathematical functions, from the IR's `math` dialect and from libdevice.

Triton links libdevice with flush-to-zero, so any of them may take a subnormal f32 for zero, and give zero for one.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import is_float
from passlab.model.doubts import Liberty, UnknownOp
from passlab.reference import slack as rules
from passlab.reference.float_ops import remainder_slack
from passlab.reference.inexact import Numbers, bare, inexact, opened, precision_of, slack_of
from passlab.reference.machine import Machine, element_of, follows
from passlab.reference.numbers import Array, Undecidable, rounded, working_dtype
from passlab.reference.precision import Precision, largest_of, step_of, underflow_of
from passlab.reference.slack import OPEN, Compute

_STEPS = 16  # libdevice's error, which is at most 4 for these, and NumPy's, with room to spare.
_FAST_ERROR = 2.0**-20  # Absolute, of lg2.approx near 1, and of sin.approx and cos.approx near 0.
_FAST_TANH_ERROR = 2.0**-10
_LARGEST_FAST_DIVISOR = 2.0**126


def _erf(x: Array) -> Array:
    return np.vectorize(math.erf, otypes=[np.float64])(x)


def _round(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _from_numpy(names: str, prefix: str = "") -> dict[str, Callable[..., Any]]:
    return {name: getattr(np, prefix + name.removeprefix(prefix[:1])) for name in names.split()}


_APPROXIMATE: dict[str, Callable[..., Any]] = {
    **_from_numpy("exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh sqrt cbrt hypot"),
    **_from_numpy("asin acos atan asinh acosh atanh atan2", prefix="arc"),
    "div": np.divide,
    "pow": np.power,
    "powi": np.power,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcp": lambda x: 1 / x,
    "exp10": lambda x: 10.0**x,
    "erf": _erf,
}
_EXACT: dict[str, Callable[..., Any]] = {
    **_from_numpy("floor ceil trunc rint fabs copysign fmod fmin fmax isnan isinf signbit"),
    "nearbyint": np.rint,
    "llrint": np.rint,
    "finite": np.isfinite,
    "isfinited": np.isfinite,
    "round": _round,
}
_SPELLINGS = {"fdivide": "div", **{width + name: name for width in "fd" for name in ("div", "sqrt", "rcp")}}
_DIRECTED = ("_rz", "_ru", "_rd")
_SCALE_THEIR_OPERAND = ("exp", "exp2", "exp10", "expm1", "sinh", "cosh")  # They go through ex2 of a rounded product.
_JUMPS = {"div": 1, "rcp": 0, "rsqrt": 0, "pow": 0, "powi": 0, "copysign": 1, "signbit": 0}  # At zero of that operand.


@dataclass(frozen=True)
class _Function:
    name: str
    fast: bool  # A bare instruction of the special function unit.
    correctly_rounded: bool
    directed: bool  # It rounds up, down or towards zero, so an overflow may give the largest finite value.

    @property
    def exact(self) -> bool:
        return self.correctly_rounded or self.name in _EXACT


@functools.cache
def _named(symbol: str) -> _Function | None:
    """Reads libdevice's `__nv_fast_expf`, and the IR's `math.exp` and `tt.precise_sqrt`."""
    short = re.sub(r"^.*\.|__nv_|__ocml_|__triton_hip_|fast_|precise_|approx_|_r[nzdu]$|_f(?:32|64)$", "", symbol)
    for spelling in (short, short.removesuffix("f"), short.removesuffix("d")):
        name = _SPELLINGS.get(spelling, spelling)
        if name in _EXACT or name in _APPROXIMATE:
            is_precise = name in ("div", "sqrt") and ("precise_" in symbol or symbol.endswith("_rn"))
            return _Function(name, "fast_" in symbol or "approx_" in symbol, is_precise, symbol.endswith(_DIRECTED))
    return None


@follows("arith.divf", "tt.precise_divf", "tt.approx_divf", "tt.precise_sqrt", "tt.extern_elementwise")
@follows("math.floor", "math.ceil", *(f"math.{name}" for name in _APPROXIMATE))
def _function(machine: Machine, op: Op, *operands: Numbers) -> Numbers:
    symbol, element = op.get("symbol").strip('"') or op.name, element_of(op)
    function = _named(symbol)
    if function is None or not (is_float(element) or function.name in _EXACT):
        raise Undecidable(UnknownOp(symbol))

    def compute(*values: Array) -> Array:
        if function.name in _APPROXIMATE:
            return rounded(_APPROXIMATE[function.name](*values), element)
        result = _EXACT[function.name](*values)
        if function.name == "llrint":
            return machine.where_defined(np.abs(result) < 2.0**63, result.astype(np.int64))
        return result.astype(working_dtype(element))

    if function.name in _EXACT:
        machine.note_jump(*operands)
    if function.exact:
        return _exactly(machine, function, compute, operands)
    result, precision = compute(*map(bare, operands)), precision_of(*operands) | Precision(element)
    if not machine.keeps_slack:
        return inexact(result, precision, None)
    operands = tuple(map(_flushable, operands))
    precision |= precision_of(*operands) | Precision(element, liberty=Liberty.FAST_FUNCTION if function.fast else None)
    slack = _carried(function, compute, result, operands) + _own_error(function, element, result, operands)
    overflows = (np.isfinite(result) | function.directed) & ~(np.abs(result) + slack <= largest_of(element))
    return inexact(result, precision, np.where(overflows, OPEN, rules.open_if_nan(slack)))


def _exactly(machine: Machine, function: _Function, compute: Compute, operands: Sequence[Numbers]) -> Numbers:
    def rule(compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
        return _carried(function, compute, result, operands)

    result = _flushable(machine.apply(compute, rule, *map(_flushable, operands)))
    if function.name in ("signbit", "copysign") and (is_nan := np.isnan(bare(operands[-1]))).any():
        element = "f64" if bare(operands[-1]).dtype == np.float64 else "f32"
        result = opened(result, is_nan, Precision(element, liberty=Liberty.NAN_BITS), keep_slack=True)
    return inexact(bare(result), precision_of(result), slack_of(result) if machine.keeps_slack else None)


def _flushable(value: Numbers) -> Numbers:
    """With slack enough for each subnormal to reach zero."""
    values = bare(value)
    if values.dtype != np.float32:
        return value
    sizes = np.abs(values)
    subnormal = (sizes < underflow_of("f32")) & (sizes > 0)
    if not subnormal.any():
        return value
    precision = precision_of(value) | Precision("f32", liberty=Liberty.SUBNORMAL)
    return inexact(values, precision, np.maximum(slack_of(value), np.where(subnormal, sizes, 0)))


def _carried(function: _Function, compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
    """What the operands' slack does to the result."""
    x = operands[0]
    if function.name == "fmod":
        return remainder_slack(compute, result, operands)
    if function.name in ("sin", "cos"):
        return slack_of(x)
    if function.name in _SCALE_THEIR_OPERAND:
        rounding = np.where(np.isfinite(bare(x)), 4 * np.spacing(np.abs(bare(x))), 0)
        operands = [inexact(bare(x), Precision("f32"), slack_of(x) + rounding)]
    slack = rules.monotone(compute, result, operands)
    if function.name == "tan":
        return np.where(slack_of(x) * (1 + np.abs(result)) < 0.25, slack, OPEN)
    if function.name in _JUMPS:
        return np.where(_has_either_sign(operands[_JUMPS[function.name]]), OPEN, slack)
    if function.name == "atan2":
        return np.where(_has_either_sign(x) & (bare(operands[1]) <= slack_of(operands[1])), OPEN, slack)
    return slack


def _has_either_sign(value: Numbers) -> Array:
    """An inexact zero counts even with no slack, which cannot tell 0 from -0."""
    return (np.abs(bare(value)) <= slack_of(value)) & (not precision_of(value).exact)


def _own_error(function: _Function, element: str, result: Array, operands: Sequence[Numbers]) -> Array:
    size, step = np.where(np.isfinite(result), np.abs(result), 0), step_of(element)
    error = _STEPS * step * size + underflow_of(element)
    x, y = bare(operands[0]), bare(operands[-1])
    if function.name == "powi":  # By repeated squaring.
        return error + step * np.abs(y) * size
    if not function.fast:
        return error
    match function.name:
        case "log" | "log2" | "log10":
            return error + _FAST_ERROR
        case "sin" | "cos":
            return error + _FAST_ERROR * (1 + np.abs(x))
        case "tan":
            angle = _FAST_ERROR * (1 + np.abs(x))
            return np.where(angle * (1 + size) < 0.25, error + 4 * angle * (1 + size * size), OPEN)
        case "tanh":
            return error + _FAST_TANH_ERROR * size
        case "pow":  # It is exp2(y * log2(x)).
            exponent = np.abs(y) * (_FAST_ERROR + _STEPS * step * np.abs(np.log2(x)))
            return np.where((x > 0) & np.isfinite(result), error + size * np.expm1(exponent), OPEN)
        case "div":
            return np.where(np.abs(y) > _LARGEST_FAST_DIVISOR, OPEN, error)
    return error
