"""Reductions and scans. The order in which they combine elements is the compiler's choice."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import is_float
from passlab.model.doubts import Liberty
from passlab.reference import slack as rules
from passlab.reference.inexact import Numbers, bare, inexact, moved, opened, precision_of, slack_of
from passlab.reference.machine import Machine, element_of, follows, whole
from passlab.reference.numbers import Array, rounded
from passlab.reference.precision import Precision, grain, largest_of, step_of, steps_of_sum, sums_exactly, underflow_of
from passlab.reference.slack import OPEN

_UFUNCS = {
    "addf": np.add,
    "addi": np.add,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
    "maxsi": np.maximum,
    "minsi": np.minimum,
}
_REPEATS = 4  # A thread combines its own elements one by one, so an element meets more roundings than in a tree.
_Fold = Callable[[np.ufunc, Array], Array]  # Along the last axis.


def _reduced(ufunc: np.ufunc, values: Array) -> Array:
    return ufunc.reduce(values, -1, values.dtype)


def _scanned(ufunc: np.ufunc, values: Array) -> Array:
    return ufunc.accumulate(values, -1, values.dtype)


def _ufunc_of(machine: Machine, op: Op) -> np.ufunc | None:
    """NumPy's own function, if the region is no more than that."""
    steps = op.body.ops[:-1]
    if len(steps) == 1 and steps[0].name == "tt.call":
        steps = machine.functions[steps[0].get("callee").lstrip("@").strip('"')].body.ops[:-1]
    simple = len(steps) == 1 and len(op.operands) == 1 and len(set(steps[0].operands)) == 2
    return _UFUNCS.get(steps[0].name.rpartition(".")[2]) if simple and element_of(op) != "i1" else None


def _folded(machine: Machine, op: Op, ufunc: np.ufunc, fold: _Fold, a: Numbers) -> Numbers:
    if ufunc is np.add and is_float(element_of(op)):
        return _float_sum(machine, op, fold, a)

    def rule(compute: rules.Compute, result: Array, operands: Sequence[Numbers]) -> Array:
        if ufunc is np.add:
            return fold(np.add, slack_of(a))
        reach = np.maximum.reduce([rules.distance(compute(end), result) for end in rules.ends(a)])
        return np.where(fold(np.logical_or, rules.is_open(a)), OPEN, reach)

    return machine.apply(lambda values: fold(ufunc, values), rule, a)


def _float_sum(machine: Machine, op: Op, fold: _Fold, a: Numbers) -> Numbers:
    element, values, precision = element_of(op), bare(a), precision_of(a)
    total, terms = rounded(fold(np.add, values), element), values.shape[-1]
    if precision.exact and op not in machine.rounding:
        if sums_exactly(grain(values), float(np.abs(values).sum(-1).max()), element):
            return total
        machine.rounding.add(op)
    precision |= Precision(element, terms)
    if not machine.keeps_slack:
        return inexact(total, precision, None)
    carried = fold(np.add, slack_of(a))
    size = fold(np.add, np.where(np.isfinite(values), np.abs(values), 0)) + carried
    slack = carried + steps_of_sum(terms) * step_of(element) * size
    slack = np.where(size > 0, slack + underflow_of(element), slack)
    if ((overflows := size > largest_of(element)) & np.isfinite(carried)).any():
        precision |= Precision(element, liberty=Liberty.OVERFLOW)
    return inexact(total, precision, np.where(overflows, OPEN, slack))


class _Combiner:
    """Applies the region of a reduction or scan to many elements at once, as if each were a program."""

    def __init__(self, machine: Machine, op: Op) -> None:
        self.machine, self.op = machine, op
        inside = {
            result for each in op.walk() for result in (*each.results, *(a for b in each.blocks for a in b.arguments))
        }
        self.captured = {value for each in op.body.ops for part in each.walk() for value in part.operands} - inside

    def __call__(self, left: Sequence[Numbers], right: Sequence[Numbers]) -> list[Numbers]:
        machine, rank = self.machine, bare(left[0]).ndim
        varying = {value: machine.values[value] for value in self.captured if len(bare(machine.values[value])) > 1}
        columns = [moved(lambda x: x.reshape(-1, *[1] * (rank - 1)), each) for each in varying.values()]
        operands = [*left, *right, *columns]
        shape = np.broadcast_shapes(*(bare(each).shape for each in operands))
        flat = _each(lambda x: np.broadcast_to(x, shape).ravel(), operands)
        machine.values.update(zip(varying, flat[2 * len(left) :]))
        repeats, machine.repeats = machine.repeats, _REPEATS
        with machine.only(np.ones(1, bool)):
            results = machine.run_block(self.op.body, flat[: 2 * len(left)])
        machine.repeats = repeats
        machine.values.update(varying)
        return _each(lambda x: np.broadcast_to(x, bare(flat[0]).shape).reshape(shape), results)


_Order = Callable[[_Combiner, list[Numbers]], list[Numbers]]


def _each(move: Callable[[Array], Array], parts: Sequence[Numbers]) -> list[Any]:
    return [moved(move, each) for each in parts]


def _taken(parts: Sequence[Numbers], which: slice | int) -> list[Numbers]:
    return _each(lambda x: x[..., which], parts)


def _along_last(op: Op, operands: Sequence[Numbers]) -> list[Numbers]:
    full = [whole(each, value) for each, value in zip(operands, op.operands)]
    shape = np.broadcast_shapes(*(bare(each).shape for each in full))
    return _each(lambda x: np.moveaxis(np.broadcast_to(x, shape), 1 + op.integer("axis"), -1), full)


def _open_after_nan(machine: Machine, fold: _Fold, parts: Sequence[Numbers], results: list[Numbers]) -> list[Numbers]:
    """A region that compares its operands is not associative once one is NaN."""
    floats = [bare(each) for each in parts if bare(each).dtype.kind == "f"]
    if not floats or not (is_nan := np.logical_or.reduce([np.isnan(each) for each in floats])).any():
        return results
    precision = Precision("f64" if floats[0].dtype == np.float64 else "f32", liberty=Liberty.ORDER)
    return [opened(each, fold(np.logical_or, is_nan), precision, machine.keeps_slack) for each in results]


@follows("tt.reduce")
def _reduce(machine: Machine, op: Op, *operands: Numbers) -> list[Numbers]:
    parts = _along_last(op, operands)
    if ufunc := _ufunc_of(machine, op):
        return [_folded(machine, op, ufunc, _reduced, parts[0])]
    return _in_two_orders(machine, op, _reduced, parts, _by_halves, _backwards_by_fours)


def _length(parts: Sequence[Numbers]) -> int:
    return int(bare(parts[0]).shape[-1])


def _by_halves(combine: _Combiner, parts: list[Numbers]) -> list[Numbers]:
    while (half := _length(parts) // 2) > 0:
        parts = combine(_taken(parts, slice(half)), _taken(parts, slice(half, None)))
    return _taken(parts, 0)


def _backwards_by_fours(combine: _Combiner, parts: list[Numbers]) -> list[Numbers]:
    """A lopsided tree. Two balanced ones can agree on a function that is not associative, such as a difference."""
    while (group := min(_length(parts), 4)) > 1:
        parts = functools.reduce(combine, (_taken(parts, slice(at, None, group)) for at in reversed(range(group))))
    return _taken(parts, 0)


def _in_two_orders(
    machine: Machine, op: Op, fold: _Fold, parts: list[Numbers], one: _Order, other: _Order
) -> list[Numbers]:
    """Noise takes the other order, so that it moves a result as far as the choice does."""
    combine = _Combiner(machine, op)
    results = _open_after_nan(machine, fold, parts, (other if machine.noise else one)(combine, parts))
    if machine.noise or not (machine.keeps_slack or any(precision_of(each).exact for each in results)):
        return results
    return [_in_either_order(machine, fold, *pair) for pair in zip(results, other(combine, parts))]


def _in_either_order(machine: Machine, fold: _Fold, one: Numbers, other: Numbers) -> Numbers:
    apart, precision = rules.distance(bare(one), bare(other)), precision_of(one, other)
    if precision.exact:
        machine.used_junk |= bool(apart.any())
        return other if machine.junk else one
    if not machine.keeps_slack:
        return inexact(bare(one), precision, None)
    is_open = apart > slack_of(one) + slack_of(other)
    if fold is _scanned:  # The two orders may meet again further on, where a third does not.
        is_open = _scanned(np.logical_or, is_open)
    if is_open.any():
        precision |= Precision(precision.coarsest, liberty=Liberty.ORDER)
    return inexact(bare(one), precision, np.where(is_open, OPEN, np.maximum(slack_of(one), slack_of(other))))


@follows("tt.scan")
def _scan(machine: Machine, op: Op, *operands: Numbers) -> list[Numbers]:
    way = slice(None, None, -1 if op.get("reverse") == "true" else 1)
    parts = _taken(_along_last(op, operands), way)
    if ufunc := _ufunc_of(machine, op):
        results = [_folded(machine, op, ufunc, _scanned, parts[0])]
    else:
        results = _in_two_orders(machine, op, _scanned, parts, _by_shifts, _by_blocks)
    return _each(lambda x: np.moveaxis(x[..., way], -1, 1 + op.integer("axis")), results)


def _by_shifts(combine: _Combiner, parts: list[Numbers]) -> list[Numbers]:
    """The third element is a, (b, c)."""
    for reach in (1 << bit for bit in range(_length(parts).bit_length() - 1)):
        joined = combine(_taken(parts, slice(-reach)), _taken(parts, slice(reach, None)))
        parts = [moved(_end_to_end, *pair) for pair in zip(_taken(parts, slice(reach)), joined)]
    return parts


def _by_blocks(combine: _Combiner, parts: list[Numbers]) -> list[Numbers]:
    """The third element is (a, b), c."""
    for half in (1 << bit for bit in range(_length(parts).bit_length() - 1)):
        blocks = _each(functools.partial(_in_blocks, size=2 * half), parts)
        joined = combine(_taken(blocks, slice(half - 1, half)), _taken(blocks, slice(half, None)))
        blocks = [moved(_end_to_end, *pair) for pair in zip(_taken(blocks, slice(half)), joined)]
        parts = _each(lambda x: x.reshape(*x.shape[:-2], -1), blocks)
    return parts


def _in_blocks(values: Array, size: int) -> Array:
    return values.reshape(*values.shape[:-1], -1, size)


def _end_to_end(start: Array, rest: Array) -> Array:
    return np.concatenate([np.broadcast_to(start, (*rest.shape[:-1], start.shape[-1])), rest], axis=-1)
