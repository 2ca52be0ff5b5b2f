"""What AMD's passes add to TTGIR: buffer ops, slices of registers, and hints for the scheduler."""

from __future__ import annotations

from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import shaped
from passlab.model.doubts import Unmodelled
from passlab.reference import memory_ops, shared_ops
from passlab.reference import slack as rules
from passlab.reference.atomic_ops import atomic_cas, atomic_rmw
from passlab.reference.dot_ops import E2M1, scaled, unpacked
from passlab.reference.inexact import Numbers, bare, where
from passlab.reference.machine import Machine, Record, element_of, follows, handles, moves, shape_of, whole
from passlab.reference.numbers import Array, Undecidable, rounded, stored_dtype

_BUFFER_BYTES = 2**31 - 2  # As Triton describes every buffer to the hardware.


class _Access:
    """A buffer op adds 32 bits of bytes to its base. Beyond the buffer it reads zeros and writes nothing.

    So a negative offset, which is fine for a pointer, is lost.
    """

    def __init__(self, machine: Machine, op: Op, base_at: int, others_at: int) -> None:
        base, offsets = (machine.values[each] for each in op.operands[base_at : base_at + 2])
        self.element = shaped(op.operands[base_at].type).pointee
        tensors = [each for each in op.operands[others_at:] if shaped(each.type).shape]  # Not the stride, a hint.
        has_mask = bool(tensors) and shaped(tensors[0].type).element == "i1"
        self.mask = machine.values[tensors[0]] if has_mask else None
        self.other = next((machine.values[each] for each in tensors[has_mask:]), None)

        def in_bytes(elements: Array) -> Array:
            return elements.astype(np.int64) * stored_dtype(self.element).itemsize % 2**32

        def address(start: Array, elements: Array) -> Array:
            return start.reshape(-1, *[1] * (elements.ndim - 1)) + in_bytes(elements)

        self.addresses = machine.apply(address, rules.any_of_integers, machine.certain(base), offsets)
        inside = in_bytes(bare(offsets)) < _BUFFER_BYTES
        self.lanes = self.mask if inside.all() else inside if self.mask is None else where(inside, self.mask, inside)

    def read(self, machine: Machine) -> Numbers:
        if self.lanes is self.mask:
            return memory_ops.read(machine, self.addresses, self.mask, self.element, self.other)
        values = memory_ops.read(machine, self.addresses, self.lanes, self.element)
        return values if self.mask is None or self.other is None else where(bare(self.mask), values, self.other)


@follows("amdg.buffer_load")
def _load(machine: Machine, op: Op, *operands: Any) -> Numbers:
    return _Access(machine, op, 0, 2).read(machine)


@follows("amdg.buffer_load_to_local")
def _load_to_local(machine: Machine, op: Op, view: Record, *operands: Any) -> None:
    shared_ops.put(machine, view, _Access(machine, op, 1, 3).read(machine))


@follows("amdg.buffer_store")
def _store(machine: Machine, op: Op, values: Numbers, *operands: Any) -> None:
    access = _Access(machine, op, 1, 3)
    memory_ops.write(machine, access.addresses, values, access.lanes, access.element)


@follows("amdg.buffer_atomic_rmw")
def _update(machine: Machine, op: Op, base: Any, offsets: Any, values: Numbers, *operands: Any) -> Any:
    access = _Access(machine, op, 0, 3)
    return atomic_rmw(machine, op, access.addresses, values, access.lanes)


@handles("amdg.buffer_atomic_cas")
def _swap(machine: Machine, op: Op, base: Any, offsets: Any, expected: Array, new: Array, *stride: Any) -> Any:
    return atomic_cas(machine, op, machine.certain(_Access(machine, op, 0, 4).addresses), expected, new)


@follows("amdg.in_thread_transpose")
def _same(machine: Machine, op: Op, values: Numbers) -> Numbers:
    """It changes only the layout."""
    return values


@moves("amdg.extract_slice")
def _slice(machine: Machine, op: Op, values: Array) -> Array:
    spans = (slice(start, start + side) for start, side in zip(op.integers("static_offsets"), shape_of(op)))
    return whole(values, op.operands[0])[(slice(None), *spans)]


@moves("amdg.concat")
def _concatenate(machine: Machine, op: Op, *parts: Array) -> Array:
    """The parts fill the result row by row."""
    tile, rank = shaped(op.operands[0].type).shape, len(shape_of(op))
    stacked = np.stack(np.broadcast_arrays(*(whole(part, op.operands[0]) for part in parts)), 1)
    counts = [side // each for side, each in zip(shape_of(op), tile)]
    order = [0, *(axis for each in range(1, rank + 1) for axis in (each, each + rank))]
    return stacked.reshape(-1, *counts, *tile).transpose(order).reshape(-1, *shape_of(op))


@handles("amdg.scaled_upcast_fp4", "amdg.scaled_upcast_fp8")
def _scaled_upcast(machine: Machine, op: Op, data: Array, scales: Array) -> Array:
    tile = whole(data, op.operands[0])
    tile = unpacked(tile, 1 + op.integer("axis")) if op.name.endswith("4") else tile
    if scales.dtype.kind == "f":  # The exponent is already in its place.
        scales = (scales.view(np.int32) >> 23).astype(np.int8)
    return rounded(scaled(tile, scales), element_of(op))


@handles("amdg.upcast_mxfp")
def _upcast_operand(machine: Machine, op: Op, data: Array, scales: Array) -> Array:
    """Of a dot. Its scales are listed by row for the left one, and by column for the right."""
    depth = -2 if "opIdx = 1" in op.operands[0].type else -1
    tile = whole(data, op.operands[0]).swapaxes(depth, -1)
    tile = unpacked(tile, tile.ndim - 1) if op.integer("fp_type") == E2M1 else tile
    if tile.dtype.kind != "f":
        raise Undecidable(Unmodelled.SCALED_DOT)
    return rounded(scaled(tile, whole(scales, op.operands[1])), element_of(op)).swapaxes(depth, -1)


@handles("gpu.thread_id", "rocdl.workitem.id.x", "ttg.warp_id")
def _thread(machine: Machine, op: Op) -> Array:
    """It serves to choose the warps that wait. If a result depended on it, that would be undefined here."""
    return machine.undefined([1], element_of(op))


@follows(*(f"amdg.{name}" for name in ("async_wait", "cond_barrier", "instruction_sched_hint", "memory_counter_wait")))
@follows(*(f"rocdl.{name}" for name in ("s.barrier", "s.setprio", "s.waitcnt", "sched.barrier", "sched.group.barrier")))
def _ordering(machine: Machine, op: Op, *operands: Any) -> None:
    return None
