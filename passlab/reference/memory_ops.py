"""Loads, stores and atomics, through pointers, block pointers and descriptors.

A block pointer or a descriptor is a `Record` of its base, its shape, its strides and, for the former, its offsets.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import Shaped, is_float, shaped, tile_of
from passlab.model.doubts import Undefined
from passlab.reference.machine import Machine, Record, handles
from passlab.reference.numbers import Array, Undecidable, stored_dtype, unsigned, working_dtype
from passlab.reference.precision import grain, sums_exactly

_NAN_PADDING = 2
_AND, _OR, _XOR, _ADD, _FADD, _MAX, _MIN, _UMAX, _UMIN, _EXCHANGE = range(1, 11)
_UPDATES = {_AND: np.bitwise_and, _OR: np.bitwise_or, _XOR: np.bitwise_xor, _ADD: np.add, _FADD: np.add}
_UPDATES |= {_MAX: np.maximum, _MIN: np.minimum, _UMAX: np.maximum, _UMIN: np.minimum}  # type: ignore[dict-item]


@dataclass(frozen=True)
class Tiles:
    """What is fixed about a descriptor."""

    pad_with_nan: bool = False


def read(machine: Machine, addresses: Array, mask: Array | None, element: str, other: Any = None) -> Array:
    """With no `other`, masked lanes are zero: the language leaves them open, but kernels rely on what releases do."""
    mask = machine.lanes(mask, addresses)
    values = machine.memory.load(addresses, mask, stored_dtype(element), machine.who, machine.op).astype(
        working_dtype(element), copy=False
    )
    return values if other is None or mask is None or mask.all() else np.where(mask, values, other)


def write(machine: Machine, addresses: Array, values: Array, mask: Array | None, element: str) -> None:
    machine.memory.store(
        addresses, values.astype(stored_dtype(element), copy=False), machine.lanes(mask, addresses), machine.who
    )


def tile_addresses(
    record: Record, tile: Shaped, starts: Sequence[Array], checked: Sequence[int]
) -> tuple[Array, Array | None]:
    rank = len(tile.shape)

    def spread(part: Array) -> Array:
        return part.astype(np.int64).reshape(-1, *[1] * rank)

    addresses, mask = spread(record.parts[0]), None
    for axis, side in enumerate(tile.shape):
        along = spread(starts[axis]) + np.arange(side).reshape(
            [side if each == axis else 1 for each in range(-1, rank)]
        )
        addresses = addresses + along * (spread(record.parts[1 + rank + axis]) * stored_dtype(tile.element).itemsize)
        if axis in checked:
            inside = (along >= 0) & (along < spread(record.parts[1 + axis]))
            mask = inside if mask is None else mask & inside
    return addresses, mask


def _target(op: Op, pointer: Any, mask: Array | None) -> tuple[Array, Array | None, str]:
    if (tile := tile_of(op.operands[0].type)) is None:
        return pointer, mask, shaped(op.operands[0].type).pointee
    return *tile_addresses(pointer, tile, pointer.parts[-len(tile.shape) :], op.integers("boundaryCheck")), tile.element


@handles("tt.addptr")
def _add_pointer(machine: Machine, op: Op, pointer: Array, offset: Array) -> Array:
    return pointer + np.multiply(offset, stored_dtype(shaped(op.results[0].type).pointee).itemsize, dtype=np.int64)


@handles("tt.load")
def _load(machine: Machine, op: Op, pointer: Any, mask: Array | None = None, other: Any = None) -> Array:
    padding = np.float32("nan") if op.integer("padding") == _NAN_PADDING else other
    if op.results[0] not in machine.used:  # The compiler drops it, so its address does not matter.
        return np.zeros(1)
    return read(machine, *_target(op, pointer, mask), padding)


@handles("tt.store")
def _store(machine: Machine, op: Op, pointer: Any, values: Array, mask: Array | None = None) -> None:
    addresses, mask, element = _target(op, pointer, mask)
    write(machine, addresses, values, mask, element)


@handles("tt.make_tensor_ptr", "tt.make_tensor_descriptor")
def _make_tiles(machine: Machine, op: Op, *parts: Array) -> Record:
    return Record(parts, Tiles(op.integer("padding") == _NAN_PADDING))


@handles("tt.advance")
def _advance(machine: Machine, op: Op, pointer: Record, *steps: Array) -> Record:
    moved = (offset.astype(np.int64) + step for offset, step in zip(pointer.parts[-len(steps) :], steps))
    return Record((*pointer.parts[: -len(steps)], *moved), pointer.fixed)


def described(
    op: Op, descriptor: Record, starts: Sequence[Array], mask: Array | None = None
) -> tuple[Array, Array, Shaped]:
    tile = tile_of(op.operands[0].type)
    assert tile
    addresses, inside = tile_addresses(descriptor, tile, starts, range(len(tile.shape)))
    assert inside is not None
    return addresses, inside if mask is None else inside & mask.reshape(-1, *[1] * len(tile.shape)), tile


def read_tile(
    machine: Machine, op: Op, descriptor: Record, starts: Sequence[Array], mask: Array | None = None
) -> Array:
    addresses, inside, tile = described(op, descriptor, starts, mask)
    return read(machine, addresses, inside, tile.element, np.float32("nan") if descriptor.fixed.pad_with_nan else None)


@handles("tt.descriptor_load", "tt.experimental_descriptor_load")
def _descriptor_load(machine: Machine, op: Op, descriptor: Record, *starts: Array) -> Array:
    values = read_tile(machine, op, descriptor, starts)
    return values.reshape(len(values), *shaped(op.results[0].type).shape)


@handles("tt.descriptor_store", "tt.experimental_descriptor_store")
def descriptor_store(machine: Machine, op: Op, descriptor: Record, values: Array, *starts: Array) -> None:
    addresses, inside, tile = described(op, descriptor, starts)
    write(
        machine,
        addresses,
        values.reshape(len(values), *[1] * (addresses.ndim - values.ndim), *values.shape[1:]),
        inside,
        tile.element,
    )


@handles("tt.atomic_rmw")
def _atomic(machine: Machine, op: Op, pointer: Array, values: Array, mask: Array | None = None) -> Array:
    kind, element = op.integer("atomic_rmw_op"), shaped(op.results[0].type).element
    stored = values.astype(stored_dtype(element))

    def update(cells: Array, index: Array, new: Array) -> None:
        if kind == _EXCHANGE:
            cells[index] = new
            return
        before = cells[index].astype(np.float64)
        _UPDATES[kind].at(
            unsigned(cells) if kind in (_UMAX, _UMIN) else cells,
            index,
            unsigned(new) if kind in (_UMAX, _UMIN) else new,
        )
        if is_float(element):
            unit, largest = (
                min(grain(before), grain(new)),
                np.abs(before).max() + np.bincount(index - index.min(), np.abs(new.astype(np.float64))).max(),
            )
            if not (machine.precision.exact and sums_exactly(unit, largest, element)):
                machine.precision.lose(element, int(np.prod(machine.grid)))
                if element in ("f16", "bf16"):
                    raise Undecidable(Undefined.HALF_PRECISION_ATOMIC_SUM)

    commutes = kind != _EXCHANGE and not _is_used(machine, op)
    old = machine.memory.atomic(pointer, machine.lanes(mask, pointer), machine.who, [stored], update, commutes)
    return old.astype(working_dtype(element))


def _is_used(machine: Machine, op: Op) -> bool:
    """Unoptimised IR may still select among results, or cast them, and then drop that."""
    users = (user for result in op.results for user in machine.used.get(result, ()))
    return any(not user.name.startswith(("arith.", "tt.bitcast")) or _is_used(machine, user) for user in users)


@handles("tt.atomic_cas")
def _compare_and_swap(machine: Machine, op: Op, pointer: Array, expected: Array, new: Array) -> Array:
    element = shaped(op.results[0].type).element

    def swap(cells: Array, index: Array, expected: Array, new: Array) -> None:
        cells[index] = np.where(unsigned(cells[index]) == unsigned(expected), new, cells[index])

    values = [each.astype(stored_dtype(element)) for each in (expected, new)]
    return machine.memory.atomic(pointer, machine.lanes(None, pointer), machine.who, values, swap, False).astype(
        working_dtype(element)
    )


@handles("llvm.intr.assume", "tt.assert")
def _assume(machine: Machine, op: Op, condition: Array) -> None:
    broken = machine.lanes(~condition, condition)
    if broken is not None and broken.any():
        raise Undecidable(Undefined.ASSERTION_FAILS if op.name == "tt.assert" else Undefined.ASSUMPTION_IS_FALSE)


@handles("tt.print", "gpu.barrier", "ttg.barrier", "ttg.local_barrier")
def _nothing(machine: Machine, op: Op, *operands: Any) -> None:
    return None
