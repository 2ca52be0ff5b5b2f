"""Dots, in each precision that they may be asked for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from passlab.ir.tree import Op, Value
from passlab.ir.types import is_float, shaped
from passlab.model.doubts import Liberty, Unmodelled
from passlab.reference.inexact import Numbers, bare, inexact, precision_of, slack_of
from passlab.reference.machine import Machine, element_of, follows, handles, whole
from passlab.reference.numbers import Array, Undecidable, rounded
from passlab.reference.precision import (
    EXACT,
    Precision,
    grain,
    largest_of,
    step_of,
    steps_of_sum,
    sums_exactly,
    underflow_of,
)
from passlab.reference.slack import OPEN, open_if_nan

_INPUT_PRECISIONS = ("tf32", "tf32x3", None, "bf16x3", "bf16x6")  # None is "ieee".
_FP8_SUM_STEP = 2.0**-13  # Hopper cuts each product of fp8 values, and the accumulator, to about this share of the sum.
E2M1 = 4  # Of a scaled dot's formats.
_FP4 = np.array([sign * each for sign in (1, -1) for each in (0, 0.5, 1, 1.5, 2, 3, 4, 6)], np.float32)


def dot(
    machine: Machine, op: Op, a: Numbers, b: Numbers, c: Numbers, inputs: str | None = None, element: str | None = None
) -> Numbers:
    """`inputs` and `element` are the types of its operands and its result, where the op does not give them."""
    element, (x, y, z) = element or element_of(op), map(bare, (a, b, c))
    machine.work += x.size * y.shape[-1] // 64
    if not is_float(element):
        result = (np.matmul(x.astype(np.float64), y.astype(np.float64)).astype(np.int64) + z).astype(z.dtype)
        precision = precision_of(a, b, c)
        keeps_slack = machine.keeps_slack and not precision.exact
        return inexact(result, precision, _carried(a, b, c, share=0) if keeps_slack else None)

    inputs, depth = inputs or shaped(op.operands[0].type).element, x.shape[-1]
    cut_to = _INPUT_PRECISIONS[op.integer("inputPrecision", 0 if "mma" in op.name else 2)] if inputs == "f32" else None
    if cut_to and precision_of(a, b).exact and _survives(x, cut_to) and _survives(y, cut_to):
        cut_to = None
    if cut_to == "tf32":  # Some releases round the operands first, and a small dot may keep them whole.
        x, y = _cut(x, 13), _cut(y, 13)
    result = rounded(np.matmul(x, y) + z, element)

    adds_in = "f16" if inputs.startswith("f8") else element
    precision = precision_of(a, b) | precision_of(c).lengthened(depth) | (Precision(cut_to) if cut_to else EXACT)
    if precision.exact and op not in machine.rounding and _adds_exactly(x, y, z, adds_in, element):
        return result
    machine.rounding.add(op)
    precision |= Precision(adds_in, depth)
    if not machine.keeps_slack:
        return inexact(result, precision, None)

    adding = _error_of_adding(inputs, element, depth)
    share = adding + 2.5 * step_of(cut_to)
    addend = np.where(np.isfinite(z), np.abs(z), 0)
    slack = _carried(a, b, c, share) + adding * addend + depth * underflow_of(element)
    if cut_to:  # The parts of a split operand underflow before it does.
        slack = slack + underflow_of("f32") * (np.abs(x).sum(-1, keepdims=True) + np.abs(y).sum(-2, keepdims=True))
    if not _largest_sum(x, y, addend) <= largest_of(element):
        overflows = ~(np.matmul(np.abs(x), np.abs(y)) + addend <= largest_of(element))
        if overflows.any():
            slack, precision = (
                np.where(overflows, OPEN, slack),
                precision | Precision(element, liberty=Liberty.OVERFLOW),
            )
    return inexact(result, precision, slack)


def _cut(values: Array, bits: int) -> Array:
    return (values.view(np.int32) & -(1 << bits)).view(np.float32)


def _survives(values: Array, input_precision: str) -> bool:
    """Whether the operand is all in the first part that it is split into."""
    return np.array_equal(_cut(values, 16 if input_precision.startswith("bf16") else 13), values)


def _largest_sum(a: Array, b: Array, c: Array) -> float:
    return float(np.abs(a).max()) * float(np.abs(b).max()) * a.shape[-1] + float(np.abs(c).max())


def _adds_exactly(a: Array, b: Array, c: Array, adds_in: str, element: str) -> bool:
    unit = min(grain(a) * grain(b), grain(c))

    def holds(largest: float) -> bool:
        return largest * step_of(adds_in) < unit and sums_exactly(unit, largest, element)

    return holds(_largest_sum(a, b, c)) or holds(float((np.matmul(np.abs(a), np.abs(b)) + np.abs(c)).max()))


def _error_of_adding(inputs: str, element: str, depth: int) -> float:
    """As a share of the sum of the terms' sizes. Tensor cores round to a half type only once for several terms."""
    steps = depth / 4 + 2 if element in ("f16", "bf16") else steps_of_sum(depth) + 2
    return steps * step_of(element) + (depth * _FP8_SUM_STEP if inputs.startswith("f8") else 0)


def _carried(a: Numbers, b: Numbers, c: Numbers, share: float) -> Array:
    """The operands' slack, and a share of the size of every product."""
    kind = np.result_type(bare(c), np.float32)
    left, right = np.abs(bare(a).astype(kind, copy=False)), np.abs(bare(b).astype(kind, copy=False))
    slack = np.matmul((1 + share) * slack_of(a) + share * left, right + slack_of(b)) + slack_of(c)
    return open_if_nan(slack + np.matmul(left, slack_of(b)) if slack_of(b).any() else slack)


@handles("ttg.fp4_to_fp")
def _from_fp4(machine: Machine, op: Op, packed: Array) -> Array:
    return unpacked(whole(packed, op.operands[0]), 1 + op.integer("axis"))


def unpacked(packed: Array, axis: int) -> Array:
    """Each byte holds two values, the low half first."""
    codes = np.stack([packed & 15, packed >> 4 & 15], axis + 1)
    return _FP4[codes].reshape(*packed.shape[:axis], -1, *packed.shape[axis + 1 :])


def scaled(tile: Array, scales: Array) -> Array:
    """Scales are floats, or exponents as bytes. Each serves a run of the last axis."""
    scales = np.repeat(scales, tile.shape[-1] // scales.shape[-1], -1)
    return tile * scales if scales.dtype.kind == "f" else np.ldexp(tile, scales.astype(np.uint8).astype(np.int32) - 127)


@dataclass(frozen=True)
class Factor:
    """One side of a scaled dot, whole."""

    data: Array
    format: int
    element: str  # Of its data.
    scales: Array | None


def scaled_dot(machine: Machine, op: Op, a: Factor, b: Factor, c: Numbers, element: str) -> Numbers:
    """Only where every scaled value is exact: the compiler scales in a half type, whose rounding is not modelled."""
    halves = ("bf16", "f16") if "f16" in (a.element, b.element) else ("bf16",)
    sides = []
    for factor, tile in ((a, a.data), (b, b.data.swapaxes(-1, -2))):
        tile = unpacked(tile, tile.ndim - 1) if factor.format == E2M1 else tile
        tile = tile if factor.scales is None else scaled(tile, factor.scales)
        if tile.dtype.kind != "f":
            raise Undecidable(Unmodelled.SCALED_DOT)
        if not all(np.array_equal(rounded(tile, half), tile) for half in halves):
            raise Undecidable(Unmodelled.SCALED_DOT_ROUNDS)
        sides.append(tile)
    return dot(machine, op, sides[0], sides[1].swapaxes(-1, -2), c, inputs="bf16", element=element)


@follows("tt.dot_scaled")
def _scaled_dot(machine: Machine, op: Op, *operands: Numbers) -> Numbers:
    groups = op.segments()
    if len(groups) != 5 or "false" in (op.get("lhs_k_pack"), op.get("rhs_k_pack")):
        raise Undecidable(Unmodelled.SCALED_DOT)

    def tile(value: Value) -> Array:
        return whole(machine.certain(machine.values[value]), value)

    a, b = (
        Factor(tile(data), op.integer(f"{name}_elem_type"), shaped(data.type).element, next(map(tile, scales), None))
        for name, (data,), scales in zip("ab", groups[:2], groups[3:])
    )
    return scaled_dot(machine, op, a, b, machine.values[groups[2][0]], element_of(op))
