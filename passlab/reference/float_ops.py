"""Float arithmetic and conversions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import bit_width, is_float, shaped
from passlab.model.doubts import Liberty, Unmodelled
from passlab.reference import slack as rules
from passlab.reference.inexact import Numbers, bare, inexact, opened, precision_of, slack_of
from passlab.reference.machine import Machine, element_of, follows, handles
from passlab.reference.numbers import Array, Undecidable, rounded, stored_dtype, unsigned, working_dtype
from passlab.reference.precision import EXACT, Precision, largest_of, step_of, underflow_of
from passlab.reference.slack import OPEN, Compute

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "math.fma": lambda a, b, c: a.astype(np.result_type(a, np.float64)) * b + c,
}
_EXTREMES: dict[str, Callable[..., Any]] = {
    "arith.minnumf": np.fmin,
    "arith.maxnumf": np.fmax,
    "arith.minimumf": np.minimum,
    "arith.maximumf": np.maximum,
}


@follows(*_ARITHMETIC)
def _arithmetic(machine: Machine, op: Op, *operands: Numbers) -> Numbers:
    element, function, arrays = element_of(op), _ARITHMETIC[op.name], [bare(each) for each in operands]

    def compute(*values: Array) -> Array:
        return rounded(function(*values), element)

    result, precision = compute(*arrays), precision_of(*operands)
    if precision.exact and op not in machine.rounding:
        wide = np.longdouble if element == "f64" else np.float64
        if np.array_equal(result, function(*(each.astype(wide) for each in arrays)), equal_nan=True):
            return result
        machine.rounding.add(op)
    precision |= Precision(element) | _with_folded_dot(op, operands)
    if not machine.keeps_slack:
        return inexact(result, precision, None)
    slack = _arithmetic_slack(op, operands, step_of(element) * machine.repeats)
    slack = np.where((slack > 0) | (result != 0), slack + underflow_of(element), slack)
    if (beyond := ~(np.abs(result) + slack <= largest_of(element))).any():
        # An infinity that came in goes on as it is. One that arises here may not, if the op is fused with the next.
        came_in = np.logical_or.reduce(np.broadcast_arrays(*(~np.isfinite(each) for each in arrays)))
        if (np.isinf(result) & ~came_in).any():
            precision |= Precision(element, liberty=Liberty.OVERFLOW)
        slack = np.where(beyond, np.where(came_in, rules.monotone(compute, result, operands), OPEN), slack)
    return inexact(result, precision, slack)


def _with_folded_dot(op: Op, operands: Sequence[Numbers]) -> Precision:
    """`acc + dot(a, b)` becomes `dot(a, b, acc)`, which makes one long sum."""
    if op.name == "arith.addf":
        for value, other in zip(op.operands, operands[::-1]):
            if isinstance(value.owner, Op) and value.owner.name == "tt.dot":
                return precision_of(other).lengthened(shaped(value.owner.operands[0].type).shape[-1])
    return EXACT


def _arithmetic_slack(op: Op, operands: Sequence[Numbers], step: float) -> Array:
    """Rounding counts against each term, not against their sum: a term may be a product that was never rounded."""
    sizes, slacks = [np.abs(bare(each)) for each in operands], [slack_of(each) for each in operands]
    if op.name in ("arith.mulf", "math.fma"):
        spread = sizes[0] * slacks[1] + slacks[0] * (sizes[1] + slacks[1])
        sizes, slacks = [sizes[0] * sizes[1], *sizes[2:]], [spread, *slacks[2:]]
    terms = [slack + 2 * step * (size + slack) for size, slack in zip(sizes, slacks)]
    return terms[0] if len(terms) == 1 else terms[0] + terms[1]


@handles(*_EXTREMES, slack=rules.monotone)
def _extreme(machine: Machine, op: Op, a: Array, b: Array) -> Array:
    result = _EXTREMES[op.name](a, b)
    if result.all():
        return result
    # NumPy gives either of two zeros. The hardware orders them.
    return np.where((a == 0) & (b == 0), a + b if "max" in op.name else -(-a - b), result)


@handles("arith.negf", "math.absf", slack=rules.unchanged)
def _sign(machine: Machine, op: Op, a: Array) -> Array:
    return -a if op.name == "arith.negf" else np.abs(a)


def remainder_slack(compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
    """Open near a multiple of the divisor, where the result jumps."""
    a, b = operands
    size, divisor = np.abs(bare(a)), np.abs(bare(b))
    slack = rules.open_if_nan(slack_of(a) + (size / divisor + 1) * slack_of(b))
    slack = np.where(slack > 0, slack + 2 * np.spacing(size), slack)
    clear = (np.abs(result) > slack) & (divisor - np.abs(result) > slack)
    return np.where(clear | (slack == 0), slack, OPEN)


@follows("arith.remf")
def _remainder(machine: Machine, op: Op, a: Numbers, b: Numbers) -> Numbers:
    """C's fmod, whose result is always representable."""
    machine.note_jump(a, b)
    return machine.apply(np.fmod, remainder_slack, a, b)


def _comparison_of_floats(predicate: int, a: Array, b: Array) -> Array:
    """Predicates 1 to 6 are false for NaN and 8 to 13 true; 7 and 14 test for it."""
    unordered = np.isnan(a) | np.isnan(b)
    if predicate in (0, 7, 14, 15):
        return {0: unordered & False, 7: ~unordered, 14: unordered, 15: unordered | True}[predicate]
    test = (np.equal, np.greater, np.greater_equal, np.less, np.less_equal, np.not_equal)[(predicate - 1) % 7](a, b)
    return test | unordered if predicate > 7 else test & ~unordered


@follows("arith.cmpf")
def _compare(machine: Machine, op: Op, a: Numbers, b: Numbers) -> Numbers:
    predicate = op.integer("predicate")
    tests_for_nan = predicate in (7, 14) or op.operands[0] is op.operands[1]

    def if_open(compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
        return (rules.is_open(a) | rules.is_open(b)).astype(np.float32)

    if not tests_for_nan:
        machine.note_jump(a, b)
    rule = if_open if tests_for_nan else rules.comparison
    return machine.apply(lambda x, y: _comparison_of_floats(predicate, x, y), rule, a, b)


@follows("tt.clampf")
def _clamp(machine: Machine, op: Op, x: Numbers, low: Numbers, high: Numbers) -> Numbers:
    result = machine.apply(lambda a, b, c: np.minimum(np.maximum(a, b), c), rules.monotone, x, low, high)
    undefined = ~(bare(low) <= bare(high))
    if not op.integer("propagateNan") and (is_nan := np.isnan(bare(x))).any():
        undefined = undefined | is_nan
    if not undefined.any():
        return result
    usual = np.fmin(np.fmax(bare(x), bare(low)), bare(high))
    result = inexact(np.where(undefined, usual, bare(result)), Precision(element_of(op)), slack_of(result))
    precision = precision_of(x, low, high) | Precision(element_of(op), liberty=Liberty.CLAMP)
    return opened(result, undefined, precision, machine.keeps_slack)


@follows("arith.extf", "arith.truncf", "tt.fp_to_fp")
def _convert(machine: Machine, op: Op, a: Numbers) -> Numbers:
    source, element = shaped(op.operands[0].type).element, element_of(op)
    towards_zero = op.name == "tt.fp_to_fp" and op.integer("rounding", 1) == 0
    result = machine.apply(lambda x: rounded(x, element, towards_zero), rules.monotone, a)
    if bit_width(element) > bit_width(source):
        return result
    if not precision_of(a).exact:
        slack = slack_of(result) if machine.keeps_slack else None
        if slack is not None:  # What underflows may become either zero.
            either_sign = (slack_of(a) > 0) & (np.abs(bare(a)) <= slack_of(a))
            slack = np.where(either_sign, np.maximum(slack, underflow_of(element)), slack)
        if machine.noise:  # It might never reach the other side of a tie.
            slack = np.where(np.isfinite(bare(result)), step_of(element) * np.abs(bare(result)), 0)
        result = inexact(bare(result), precision_of(a) | Precision(element), slack)
    if element == "f8E5M2" and (too_large := np.abs(bare(a)) + slack_of(a) > largest_of(element)).any():
        return opened(result, too_large, Precision(element, liberty=Liberty.SATURATION), machine.keeps_slack)
    return result


@handles("arith.sitofp", "arith.uitofp", slack=rules.monotone)
def _from_integer(machine: Machine, op: Op, a: Array) -> Array:
    if op.name == "arith.uitofp":
        return rounded(unsigned(a), element_of(op))
    return rounded(-a.astype(np.int8) if a.dtype == bool else a, element_of(op))


@follows("arith.fptosi", "arith.fptoui")
def _to_integer(machine: Machine, op: Op, a: Numbers) -> Numbers:
    target = stored_dtype(element_of(op))
    via = np.dtype(f"uint{8 * target.itemsize}" if op.name == "arith.fptoui" else f"int{8 * target.itemsize}")

    def fits(x: Array) -> Array:
        whole = np.trunc(x.astype(np.float64))
        return (whole >= np.iinfo(via).min) & (whole < float(np.iinfo(via).max + 1))

    def compute(x: Array) -> Array:
        defined = fits(x)
        return machine.where_defined(defined, np.where(defined, x, 0).astype(via).astype(target))

    def rule(compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
        low, high = rules.ends(a)[0], rules.ends(a)[-1]
        whole = np.trunc(bare(a))
        reach = np.maximum(np.trunc(high) - whole, whole - np.trunc(low))
        return np.where(fits(low) & fits(high) & ~rules.is_open(a), reach, OPEN)

    machine.note_jump(a)
    return machine.apply(compute, rule, a)


@follows("arith.bitcast", "tt.bitcast")
def _bitcast(machine: Machine, op: Op, a: Numbers) -> Numbers:
    source, target = shaped(op.operands[0].type).element, element_of(op)

    def stored(x: Array) -> Array:
        return x.astype(stored_dtype(source), copy=False)

    def rule(compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
        return rules.in_other_bits(stored(bare(a)), slack_of(a), stored_dtype(target))

    machine.note_jump(a)
    result = machine.apply(
        lambda x: stored(x).view(stored_dtype(target)).astype(working_dtype(target), copy=False), rule, a
    )
    if is_float(source) and (is_nan := np.isnan(bare(a))).any():
        return opened(result, is_nan, Precision(source, liberty=Liberty.NAN_BITS), machine.keeps_slack)
    return result


@handles("tt.elementwise_inline_asm", slack=rules.monotone)
def _assembly(machine: Machine, op: Op, *operands: Array) -> Array:
    """Only the rounding to tf32 that Triton's own passes insert."""
    if op.get("asm_string") not in ('"cvt.rna.tf32.f32 $0, $1;"', '"cvt.rn.tf32.f32 $0, $1;"'):
        raise Undecidable(Unmodelled.INLINE_ASSEMBLY)
    bits = operands[0].view(np.int32)
    half = 0x1000 if ".rna." in op.get("asm_string") else 0xFFF + (bits >> 13 & 1)
    return np.where(np.isnan(operands[0]), operands[0], ((bits + half) & ~0x1FFF).view(np.float32))
