"""Elementwise arithmetic."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import bit_width, is_float, shaped
from passlab.model.doubts import UnknownOp, Unmodelled
from passlab.reference.machine import OPS, Machine, handles, merge
from passlab.reference.numbers import Array, Undecidable, rounded, stored_dtype, unsigned, working_dtype


def element_of(op: Op) -> str:
    return shaped(op.results[0].type).element


def _plain(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda machine, op, *operands: function(*operands)


def _as_unsigned(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda machine, op, a, b: function(unsigned(a), unsigned(b)).astype(a.dtype)


def _where_defined(machine: Machine, defined: Array, result: Array) -> Array:
    if defined.all():
        return result
    machine.used_junk = True
    return np.where(defined, result, np.array(machine.junk).astype(result.dtype))


OPS.update(
    {
        "arith.addi": _plain(lambda a, b: a ^ b if a.dtype == bool else a + b),
        "arith.subi": _plain(lambda a, b: a ^ b if a.dtype == bool else a - b),
        "arith.muli": _plain(np.multiply),
        "arith.andi": _plain(np.bitwise_and),
        "arith.ori": _plain(np.bitwise_or),
        "arith.xori": _plain(np.bitwise_xor),
        "arith.minsi": _plain(np.minimum),
        "arith.maxsi": _plain(np.maximum),
        "arith.minui": _as_unsigned(np.minimum),
        "arith.maxui": _as_unsigned(np.maximum),
        "arith.minnumf": _plain(np.fmin),
        "arith.maxnumf": _plain(np.fmax),
        "arith.minimumf": _plain(np.minimum),
        "arith.maximumf": _plain(np.maximum),
        "arith.negf": _plain(np.negative),
        "math.absf": _plain(np.abs),
        "math.absi": _plain(np.abs),
        "math.floor": _plain(np.floor),
        "math.ceil": _plain(np.ceil),
    }
)


@handles("arith.constant")
def _constant(machine: Machine, op: Op) -> Array:
    kind = shaped(op.results[0].type)
    text = op.get("value").partition(" : ")[0].removeprefix("dense<").removesuffix(">")
    if not re.fullmatch(r"[\w.+-]+", text):
        raise Undecidable(Unmodelled.CONSTANT_TENSOR)
    stored = stored_dtype(kind.element)
    if text in ("true", "false"):
        value = np.array(text == "true")
    elif text.startswith("0x") or not is_float(kind.element):
        value = np.array(int(text, 0) % 256**stored.itemsize, f"uint{8 * stored.itemsize}").view(stored)
    else:
        value = np.array(float(text)).astype(stored)
    return value.astype(working_dtype(kind.element)).reshape([1] * (1 + len(kind.shape)))


@handles("ub.poison", "llvm.mlir.undef")
def _poison(machine: Machine, op: Op) -> Any:
    kind = shaped(op.results[0].type)
    is_number = kind.container in (None, "tensor") and not re.search(r"token|desc|<tensor", kind.element)
    return machine.undefined([1] * (1 + len(kind.shape)), kind.element) if is_number else None


@handles("arith.divsi", "arith.remsi", "arith.divui", "arith.remui", "arith.ceildivsi", "arith.floordivsi")
def _divide(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    x, y = (unsigned(a), unsigned(b)) if op.name.endswith("ui") else (a, b)
    y = np.where(y == 0, np.ones(1, y.dtype), y)
    if op.name.endswith(("ceildivsi", "floordivsi")):
        result = x // y if "floor" in op.name else -(-x // y)
    else:
        result = np.fmod(x, y) if "rem" in op.name else (x - np.fmod(x, y)) // y
    return _where_defined(machine, b != 0, result.astype(a.dtype))


@handles("arith.shli", "arith.shrsi", "arith.shrui")
def _shift(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    result = a << b if op.name == "arith.shli" else a >> b if op.name == "arith.shrsi" else unsigned(a) >> unsigned(b)
    return _where_defined(machine, (b >= 0) & (b < 8 * a.itemsize), result.astype(a.dtype))


@handles("tt.mulhiui")
def _high_product(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    wide = object if a.itemsize == 8 else np.uint64
    return (
        ((unsigned(a).astype(wide) * unsigned(b).astype(wide)) >> 8 * a.itemsize)
        .astype(unsigned(a).dtype)
        .view(a.dtype)
    )


@handles("arith.cmpi")
def _compare_integers(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    predicate = op.integer("predicate")
    a, b = (unsigned(a), unsigned(b)) if predicate >= 6 else (a, b)
    return (np.equal, np.not_equal, *[np.less, np.less_equal, np.greater, np.greater_equal] * 2)[predicate](a, b)


@handles("arith.cmpf")
def _compare_floats(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    """Predicates 1 to 6 are false for NaN and 8 to 13 true; 7 and 14 test for it."""
    predicate, unordered = op.integer("predicate"), np.isnan(a) | np.isnan(b)
    if predicate in (0, 7, 14, 15):
        return {0: unordered & False, 7: ~unordered, 14: unordered, 15: unordered | True}[predicate]
    test = (np.equal, np.greater, np.greater_equal, np.less, np.less_equal, np.not_equal)[(predicate - 1) % 7](a, b)
    return test | unordered if predicate > 7 else test & ~unordered


@handles("arith.select")
def _select(machine: Machine, op: Op, condition: Array, a: Any, b: Any) -> Any:
    return merge(condition, [a], [b])[0] if condition.ndim == 1 else np.where(condition, a, b)


@handles("tt.clampf")
def _clamp(machine: Machine, op: Op, x: Array, low: Array, high: Array) -> Array:
    return np.clip(x, low, high) if op.integer("propagateNan") else np.fmin(np.fmax(x, low), high)


@handles("arith.extsi", "arith.extui", "arith.trunci", "arith.index_cast", "tt.ptr_to_int", "tt.int_to_ptr")
def _resize(machine: Machine, op: Op, a: Array) -> Array:
    target = stored_dtype(element_of(op))
    if op.name == "arith.extsi" and a.dtype == bool:
        return -a.astype(target)
    return (a & 1 if target.kind == "b" else unsigned(a) if op.name == "arith.extui" else a).astype(target)


@handles("arith.bitcast", "tt.bitcast")
def _bitcast(machine: Machine, op: Op, a: Array) -> Array:
    source, target = shaped(op.operands[0].type).element, element_of(op)
    return (
        a.astype(stored_dtype(source), copy=False).view(stored_dtype(target)).astype(working_dtype(target), copy=False)
    )


@handles("arith.extf", "arith.truncf", "tt.fp_to_fp", "arith.sitofp", "arith.uitofp")
def _to_float(machine: Machine, op: Op, a: Array) -> Array:
    element = element_of(op)
    if a.dtype.kind != "f":
        a = (unsigned(a) if op.name == "arith.uitofp" else -a.astype(np.int8) if a.dtype == bool else a).astype(
            np.float64
        )
    elif bit_width(element) <= bit_width(shaped(op.operands[0].type).element):
        machine.precision.round_to(element)
    return rounded(a, element, towards_zero=op.name == "tt.fp_to_fp" and op.integer("rounding", 1) == 0)


@handles("arith.fptosi", "arith.fptoui")
def _to_integer(machine: Machine, op: Op, a: Array) -> Array:
    target = stored_dtype(element_of(op))
    via = np.dtype(f"{'u' * (op.name == 'arith.fptoui')}int{8 * target.itemsize}")
    whole = np.trunc(a.astype(np.float64))
    fits = (whole >= np.iinfo(via).min) & (whole < float(np.iinfo(via).max + 1))
    return _where_defined(machine, fits, np.where(fits, whole, 0).astype(via).astype(target))


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.remf": np.fmod,
    "math.fma": lambda a, b, c: a.astype(np.float64) * b + c,
}


@handles(*_ARITHMETIC)
def _float_arithmetic(machine: Machine, op: Op, *operands: Array) -> Array:
    element, precision, function = element_of(op), machine.precision, _ARITHMETIC[op.name]
    result = rounded(precision.disturb(function(*operands)), element)
    if precision.exact:
        wide = np.longdouble if element == "f64" else np.float64
        unrounded = function(*(each.astype(wide) for each in operands))
        if np.array_equal(result, unrounded, equal_nan=True):
            return result
    precision.lose(element)
    return result


def _erf(x: Array) -> Array:
    return np.vectorize(math.erf, otypes=[np.float64])(x)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in [
            "exp",
            "exp2",
            "expm1",
            "log",
            "log2",
            "log10",
            "log1p",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
            "sqrt",
            "cbrt",
            "hypot",
        ]
    },
    **{f"a{name}": getattr(np, f"arc{name}") for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"]},
    **dict.fromkeys(("div", "divide"), np.divide),
    **dict.fromkeys(("pow", "powi"), np.power),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "rcp": lambda x: 1 / x,
    "exp10": lambda x: 10.0**x,
    "erf": _erf,
}
_EXACT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: getattr(np, name)
        for name in [
            "floor",
            "ceil",
            "trunc",
            "rint",
            "fabs",
            "copysign",
            "fmod",
            "fmin",
            "fmax",
            "isnan",
            "isinf",
            "signbit",
        ]
    },
    **dict.fromkeys(("nearbyint", "llrint"), np.rint),
    **dict.fromkeys(("finite", "isfinited"), np.isfinite),
    "round": lambda x: np.trunc(x + np.copysign(np.float64(0.5), x)),
}


def _named(name: str, table: dict[str, Callable[..., Any]]) -> Callable[..., Any] | None:
    """Reads libdevice's `__nv_fast_expf`, and the IR's `math.exp` and `tt.precise_sqrt`."""
    short = re.sub(r"^.*\.|__nv_|fast_|precise_|approx_|_r[nzdu]$", "", name)
    return table.get(short) or table.get(short.removesuffix("f")) or table.get(short.removesuffix("d"))


@handles("arith.divf", "tt.precise_divf", "tt.approx_divf", "tt.precise_sqrt", "tt.extern_elementwise")
@handles(*(f"math.{name}" for name in _FUNCTIONS))
def _function(machine: Machine, op: Op, *operands: Array) -> Array:
    name, element = op.get("symbol").strip('"') or op.name, element_of(op)
    if exact := _named(name, _EXACT_FUNCTIONS):
        return exact(*operands).astype(working_dtype(element))
    function = _named(name, _FUNCTIONS)
    if function is None or not is_float(element):
        raise Undecidable(UnknownOp(name))
    machine.precision.lose(element)  # The GPU approximates these, even division.
    return rounded(machine.precision.disturb(function(*operands)), element)


@handles("tt.elementwise_inline_asm")
def _assembly(machine: Machine, op: Op, *operands: Array) -> Array:
    """Only the rounding to tf32 that Triton's own passes insert."""
    if not re.fullmatch(r'"cvt\.rna?\.tf32\.f32 \$0, \$1;"', op.get("asm_string")):
        raise Undecidable(Unmodelled.INLINE_ASSEMBLY)
    return ((operands[0].view(np.int32) + 0x1000) & ~0x1FFF).view(np.float32)
