"""Loads and stores, through pointers, block pointers and descriptors.

A block pointer or a descriptor is a `Record` of its base, its shape, its strides and, for the former, its offsets.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import Shaped, shaped, tile_of
from passlab.model.doubts import Undefined
from passlab.reference import slack as rules
from passlab.reference.inexact import Inexact, Numbers, bare, inexact, moved, opened, precision_of, slack_of, where
from passlab.reference.machine import Machine, Record, element_of, follows, handles, shape_of, whole
from passlab.reference.numbers import Array, Undecidable, stored_dtype, working_dtype

Write = Callable[[Machine, Numbers, Numbers, Numbers | None, str], object]
BARRIERS = ("gpu.barrier", "ttg.barrier", "ttg.local_barrier")
_NAN_PADDING = 2
_NAN = np.full(1, np.nan, np.float32)
_TMA_CHUNK = 16  # Bytes.


@dataclass(frozen=True)
class Tiles:
    """What is fixed about a descriptor."""

    pad_with_nan: bool = False


def read(machine: Machine, addresses: Numbers, mask: Numbers | None, element: str, other: Any = None) -> Numbers:
    """With no `other`, masked lanes are zero: the language leaves them open, but kernels rely on what releases do."""
    lanes = machine.lanes(bare(mask), bare(addresses))
    stored = machine.memory.load(bare(addresses), lanes, stored_dtype(element), machine.who, machine.op)
    values = machine.in_registers(stored, element)
    if other is not None and lanes is not None and not lanes.all():
        values = where(lanes, values, other)
    for choice in (addresses, mask):
        if isinstance(choice, Inexact):
            values = opened(values, slack_of(choice) > 0, choice.precision, machine.keeps_slack)
    return values


def write(machine: Machine, addresses: Numbers, values: Numbers, mask: Numbers | None, element: str) -> None:
    at, stored = machine.certain(addresses), bare(values).astype(stored_dtype(element), copy=False)
    values = inexact(stored, precision_of(values), slack_of(values) if machine.keeps_slack else None)
    machine.memory.store(at, values, machine.lanes(machine.certain(mask), at), machine.who)


def tile_addresses(
    record: Record, tile: Shaped, starts: Sequence[Array], checked: Sequence[int]
) -> tuple[Array, Array | None]:
    rank = len(tile.shape)

    def spread(part: Array) -> Array:
        return part.astype(np.int64).reshape(-1, *[1] * rank)

    addresses, mask = spread(record.parts[0]), None
    for axis, side in enumerate(tile.shape):
        if starts[axis].ndim > 1:  # A gather or scatter names each row.
            along = starts[axis].astype(np.int64)[..., None]
        else:
            steps = np.arange(side).reshape([side if each == axis else 1 for each in range(-1, rank)])
            along = spread(starts[axis]) + steps
        addresses = addresses + along * (spread(record.parts[1 + rank + axis]) * stored_dtype(tile.element).itemsize)
        if axis in checked:
            inside = (along >= 0) & (along < spread(record.parts[1 + axis]))
            mask = inside if mask is None else mask & inside
    return addresses, mask


def target_of(op: Op, pointer: Any, mask: Numbers | None) -> tuple[Numbers, Numbers | None, str]:
    if (tile := tile_of(op.operands[0].type)) is None:
        return pointer, mask, shaped(op.operands[0].type).pointee
    return *tile_addresses(pointer, tile, pointer.parts[-len(tile.shape) :], op.integers("boundaryCheck")), tile.element


@handles("tt.addptr", slack=rules.any_of_integers)
def _add_pointer(machine: Machine, op: Op, pointer: Array, offset: Array) -> Array:
    return pointer + np.multiply(offset, stored_dtype(shaped(op.results[0].type).pointee).itemsize, dtype=np.int64)


@follows("tt.load")
def _load(machine: Machine, op: Op, pointer: Any, mask: Numbers | None = None, other: Any = None) -> Numbers:
    padding = _NAN if op.integer("padding") == _NAN_PADDING else other
    if not machine.is_needed(op):  # The compiler drops it, so its address does not matter.
        return np.zeros([1] * (1 + len(shape_of(op))), working_dtype(element_of(op)))
    return read(machine, *target_of(op, pointer, mask), padding)


@follows("tt.store")
def _store(machine: Machine, op: Op, pointer: Any, values: Numbers, mask: Numbers | None = None) -> None:
    addresses, mask, element = target_of(op, pointer, mask)
    write(machine, addresses, values, mask, element)


@handles("tt.make_tensor_ptr", "tt.make_tensor_descriptor")
def _make_tiles(machine: Machine, op: Op, *parts: Array) -> Record:
    if op.name == "tt.make_tensor_descriptor" and machine.is_needed(op):
        tile = tile_of(op.results[0].type)
        assert tile
        strides = (each * stored_dtype(tile.element).itemsize for each in parts[1 + len(tile.shape) : -1])
        if any(machine.among_active(each % 16 != 0).any() for each in (parts[0], *strides)):
            raise Undecidable(Undefined.DESCRIPTOR_NOT_ALIGNED)
    return Record(parts, Tiles(op.integer("padding") == _NAN_PADDING))


@handles("tt.advance")
def _advance(machine: Machine, op: Op, pointer: Record, *steps: Array) -> Record:
    moved = (offset.astype(np.int64) + step for offset, step in zip(pointer.parts[-len(steps) :], steps))
    return Record((*pointer.parts[: -len(steps)], *moved), pointer.fixed)


def described(
    machine: Machine, op: Op, descriptor: Record, starts: Sequence[Array], mask: Array | None = None
) -> tuple[Array, Array, Shaped]:
    tile = tile_of(op.operands[0].type)
    assert tile
    is_off = starts[-1].astype(np.int64) * stored_dtype(tile.element).itemsize % _TMA_CHUNK != 0
    if machine.among_active(is_off if mask is None else is_off & mask).any():
        raise Undecidable(Undefined.TILE_NOT_ALIGNED)
    addresses, inside = tile_addresses(descriptor, tile, starts, range(len(tile.shape)))
    assert inside is not None
    return addresses, inside if mask is None else inside & mask.reshape(-1, *[1] * len(tile.shape)), tile


def read_tile(
    machine: Machine, op: Op, descriptor: Record, starts: Sequence[Array], mask: Array | None = None
) -> Numbers:
    if starts[0].ndim > 1:
        starts = [whole(starts[0], op.operands[1]), *starts[1:]]
    addresses, inside, tile = described(machine, op, descriptor, starts, mask)
    return read(machine, addresses, inside, tile.element, _NAN if descriptor.fixed.pad_with_nan else None)


@handles("tt.descriptor_load", "tt.experimental_descriptor_load", "tt.descriptor_gather")
def _descriptor_load(machine: Machine, op: Op, descriptor: Record, *starts: Array) -> Numbers:
    return moved(lambda each: each.reshape(len(each), *shape_of(op)), read_tile(machine, op, descriptor, starts))


@follows("tt.descriptor_store", "tt.experimental_descriptor_store", "tt.descriptor_scatter")
def descriptor_store(
    machine: Machine, op: Op, descriptor: Record, values: Numbers, *given: Numbers, write: Write = write
) -> None:
    starts = [machine.certain(each) for each in given]
    addresses, inside, tile = described(machine, op, descriptor, starts)
    values = moved(lambda each: each.reshape(len(each), *[1] * (addresses.ndim - each.ndim), *each.shape[1:]), values)
    write(machine, addresses, values, inside, tile.element)

    # TMA stores whole chunks, so it runs on past a row that ends inside one.
    parts, rank, width = list(descriptor.parts), len(tile.shape), stored_dtype(tile.element).itemsize
    if (excess := -parts[rank] % (_TMA_CHUNK // width)).any():
        parts[rank] = parts[rank] + excess
        _, in_chunks, _ = described(machine, op, Record(tuple(parts)), starts)
        padding = machine.lanes(in_chunks & ~inside, addresses)
        assert padding is not None
        addresses, padding = np.broadcast_arrays(addresses, padding)
        machine.memory.note_padding(addresses[padding], width, is_written="tma" in op.name)


@follows("llvm.intr.assume", "tt.assert")
def _assume(machine: Machine, op: Op, condition: Numbers) -> None:
    broken = machine.lanes(~bare(condition), bare(condition))
    if broken is not None and broken.any():
        raise Undecidable(Undefined.ASSERTION_FAILS if op.name == "tt.assert" else Undefined.ASSUMPTION_IS_FALSE)


@follows("tt.print", *BARRIERS)
@follows("tt.grid_dependency_wait", "tt.grid_dependency_launch_dependents")
def _nothing(machine: Machine, op: Op, *operands: Any) -> None:
    return None
