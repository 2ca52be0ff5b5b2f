"""Constants, selection, and arithmetic on integers."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import is_float, shaped
from passlab.model.doubts import Unmodelled
from passlab.reference import slack as rules
from passlab.reference.inexact import Inexact, Numbers, bare, inexact, moved, precision_of, slack_of, where
from passlab.reference.machine import Machine, element_of, follows, handles, merge
from passlab.reference.numbers import Array, Undecidable, stored_dtype, unsigned, working_dtype

_MONOTONE: dict[str, Callable[..., Any]] = {
    "arith.addi": lambda a, b: a ^ b if a.dtype == bool else a + b,
    "arith.subi": lambda a, b: a ^ b if a.dtype == bool else a - b,
    "arith.minsi": np.minimum,
    "arith.maxsi": np.maximum,
    "math.absi": np.abs,
}
_OTHERS: dict[str, Callable[..., Any]] = {
    "arith.muli": np.multiply,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.minui": lambda a, b: np.minimum(unsigned(a), unsigned(b)).astype(a.dtype),
    "arith.maxui": lambda a, b: np.maximum(unsigned(a), unsigned(b)).astype(a.dtype),
}
_ARITHMETIC = _MONOTONE | _OTHERS


@handles(*_MONOTONE, slack=rules.monotone)
@handles(*_OTHERS, slack=rules.any_of_integers)
def _arithmetic(machine: Machine, op: Op, *operands: Array) -> Array:
    return _ARITHMETIC[op.name](*operands)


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


@handles("arith.divsi", "arith.remsi", "arith.ceildivsi", "arith.floordivsi", slack=rules.any_of_integers)
@handles("arith.divui", "arith.remui", slack=rules.any_of_integers)
def _divide(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    x, y = (unsigned(a), unsigned(b)) if op.name.endswith("ui") else (a, b)
    y = np.where(y == 0, np.ones(1, y.dtype), y)
    if op.name.endswith(("ceildivsi", "floordivsi")):
        result = x // y if "floor" in op.name else -(-x // y)
    else:
        result = np.fmod(x, y) if "rem" in op.name else (x - np.fmod(x, y)) // y
    return machine.where_defined(b != 0, result.astype(a.dtype))


@handles("arith.shli", slack=rules.any_of_integers)
@handles("arith.shrsi", "arith.shrui", slack=rules.monotone)
def _shift(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    result = a << b if op.name == "arith.shli" else a >> b if op.name == "arith.shrsi" else unsigned(a) >> unsigned(b)
    return machine.where_defined((b >= 0) & (b < 8 * a.itemsize), result.astype(a.dtype))


@handles("tt.mulhiui", slack=rules.any_of_integers)
def _high_product(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    wide = object if a.itemsize == 8 else np.uint64
    return (
        ((unsigned(a).astype(wide) * unsigned(b).astype(wide)) >> 8 * a.itemsize)
        .astype(unsigned(a).dtype)
        .view(a.dtype)
    )


@handles("arith.cmpi", slack=rules.comparison)
def _compare_integers(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    predicate = op.integer("predicate")
    a, b = (unsigned(a), unsigned(b)) if predicate >= 6 else (a, b)
    return (np.equal, np.not_equal, *[np.less, np.less_equal, np.greater, np.greater_equal] * 2)[predicate](a, b)


@follows("arith.select")
def _select(machine: Machine, op: Op, condition: Numbers, a: Any, b: Any) -> Any:
    if not isinstance(bare(a), np.ndarray) or not isinstance(bare(b), np.ndarray):
        return merge(machine.certain(condition), [a], [b])[0]
    rank = max(bare(a).ndim, bare(b).ndim)
    condition = moved(lambda each: each.reshape(*each.shape, *[1] * (rank - each.ndim)), condition)
    result = where(bare(condition), a, b)
    if not isinstance(condition, Inexact):
        return result
    precision = precision_of(condition, result)
    if not machine.keeps_slack:
        return inexact(bare(result), precision, None)
    either = rules.distance(bare(a), bare(b)) + np.maximum(slack_of(a), slack_of(b))
    if bare(a).dtype.kind == "i":  # An index that is off by one is not nearly right.
        either = np.where(either > 0, rules.OPEN, either)
    return inexact(bare(result), precision, np.where(slack_of(condition) > 0, either, slack_of(result)))


@handles("arith.extsi", "arith.extui", "tt.ptr_to_int", "tt.int_to_ptr", slack=rules.monotone)
@handles("arith.trunci", "arith.index_cast", slack=rules.any_of_integers)
def _resize(machine: Machine, op: Op, a: Array) -> Array:
    target = stored_dtype(element_of(op))
    if op.name == "arith.extsi" and a.dtype == bool:
        return -a.astype(target)
    return (a & 1 if target.kind == "b" else unsigned(a) if op.name == "arith.extui" else a).astype(target)
