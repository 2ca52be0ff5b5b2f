"""Atomics. Updates that commute may come from many programs, in any order."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import is_float, tile_of
from passlab.model.doubts import Undefined, Unmodelled
from passlab.reference.inexact import Numbers, bare, precision_of, slack_of
from passlab.reference.machine import Machine, Record, element_of, follows, handles
from passlab.reference.memory import Buffer
from passlab.reference.memory_ops import descriptor_store
from passlab.reference.numbers import Array, Undecidable, stored_dtype, unsigned, working_dtype
from passlab.reference.precision import Precision, grain, largest_of, step_of, sums_exactly, underflow_of
from passlab.reference.slack import OPEN

_AND, _OR, _XOR, _ADD, _FADD, _MAX, _MIN, _UMAX, _UMIN, _EXCHANGE = range(1, 11)
_UPDATES = {_AND: np.bitwise_and, _OR: np.bitwise_or, _XOR: np.bitwise_xor, _ADD: np.add, _FADD: np.add}
_UPDATES |= {_MAX: np.maximum, _MIN: np.minimum, _UMAX: np.maximum, _UMIN: np.minimum}  # type: ignore[dict-item]


@dataclass
class _Sums:
    """For each cell of a buffer, how many terms it has taken, and the sum of their sizes."""

    terms: Array
    size: Array
    unit: float = np.inf  # Divides all the terms.

    def error(self, index: Array, element: str) -> Array:
        return self.terms[index] * (step_of(element) * self.size[index] + underflow_of(element))


@follows("tt.atomic_rmw")
def atomic_rmw(machine: Machine, op: Op, pointer: Numbers, values: Numbers, mask: Numbers | None = None) -> Numbers:
    return _update(op.integer("atomic_rmw_op"), machine.is_needed(op), machine, pointer, values, mask, element_of(op))


@follows("tt.descriptor_reduce")
def descriptor_reduce(machine: Machine, op: Op, descriptor: Record, values: Numbers, *starts: Numbers) -> None:
    tile, is_unsigned = tile_of(op.operands[0].type), "xui" in op.operands[0].type
    assert tile
    add = _FADD if is_float(tile.element) else _ADD
    least, most = (_UMIN, _UMAX) if is_unsigned else (_MIN, _MAX)
    kind = {1: add, 2: least, 3: most, 6: _AND, 7: _OR, 8: _XOR}.get(op.integer("kind"))
    if kind is None or (is_float(tile.element) and kind != _FADD):  # Of floats, the least may or may not be a NaN.
        raise Undecidable(Unmodelled.TMA_COPY)
    descriptor_store(machine, op, descriptor, values, *starts, write=functools.partial(_update, kind, False))


def _update(
    kind: int, is_used: bool, machine: Machine, pointer: Numbers, values: Numbers, mask: Numbers | None, element: str
) -> Numbers:
    addresses, stored = machine.certain(pointer), bare(values).astype(stored_dtype(element))

    def update(buffer: Buffer, index: Array, new: Array, slack: Array | None = None) -> None:
        cells = buffer.view(new.dtype)
        buffer.precision |= precision_of(values)
        if kind == _FADD:
            _account_for_sum(machine, buffer, index, new, element)
        if slack is not None and not buffer.precision.exact:
            combine = np.add if kind in (_ADD, _FADD) else np.maximum
            slack = np.where(slack > 0, OPEN, slack) if kind in (_AND, _OR, _XOR) else slack
            combine.at(buffer.slack_as(new.dtype), index, slack)
        if kind == _EXCHANGE:
            cells[index] = new
        elif kind in (_UMAX, _UMIN):
            _UPDATES[kind].at(unsigned(cells), index, unsigned(new))
        else:
            _UPDATES[kind].at(cells, index, new)

    commutes = kind != _EXCHANGE and not is_used
    operands = [stored, slack_of(values)] if machine.keeps_slack else [stored]
    lanes = machine.lanes(machine.certain(mask), addresses)
    uses_the_old = kind != _EXCHANGE or is_used
    old = machine.memory.atomic(addresses, lanes, machine.who, operands, update, commutes, uses_the_old)
    return machine.in_registers(old, element)


def _account_for_sum(machine: Machine, buffer: Buffer, index: Array, new: Array, element: str) -> None:
    cells = buffer.view(new.dtype)
    if buffer not in machine.scratch:
        machine.scratch[buffer] = _Sums(np.zeros(cells.size, np.int32), np.zeros(cells.size, working_dtype(element)))
    sums: _Sums = machine.scratch[buffer]
    before = sums.error(index, element)
    sums.size[index] = np.maximum(sums.size[index], np.abs(cells[index].astype(sums.size.dtype)))
    np.add.at(sums.size, index, np.abs(new.astype(sums.size.dtype)))
    np.add.at(sums.terms, index, np.int32(1))
    if buffer.precision.exact:
        sums.unit = min(sums.unit, grain(cells[index]), grain(new))
        if sums_exactly(sums.unit, float(sums.size[index].max()), element):
            return
    if element in ("f16", "bf16"):
        raise Undecidable(Undefined.HALF_PRECISION_ATOMIC_SUM)
    buffer.precision |= Precision(element, int(sums.terms[index].max()))
    if machine.keeps_slack:
        slack, after = buffer.slack_as(new.dtype), sums.error(index, element)
        widened = np.maximum(slack[index] + after - before, after)
        slack[index] = np.where(sums.size[index] <= largest_of(element), widened, OPEN)


@handles("tt.atomic_cas")
def atomic_cas(machine: Machine, op: Op, pointer: Array, expected: Array, new: Array) -> Array:
    element = element_of(op)

    def swap(buffer: Buffer, index: Array, expected: Array, new: Array) -> None:
        cells = buffer.view(new.dtype)
        cells[index] = np.where(unsigned(cells[index]) == unsigned(expected), new, cells[index])

    values = [each.astype(stored_dtype(element)) for each in (expected, new)]
    old = machine.memory.atomic(pointer, machine.lanes(None, pointer), machine.who, values, swap, commutes=False)
    return machine.certain(machine.in_registers(old, element))
