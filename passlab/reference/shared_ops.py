"""What TTGIR adds: shared memory, copies into it, and dots that read it. Layouts change no value, so they are ignored.

A view of a buffer is a `Record` of the positions of its elements. A copy takes effect when it is issued, so a missing
wait or barrier is not seen here; that shows on the emulator, or on a GPU.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from passlab.ir.tree import Op, Value
from passlab.ir.types import shaped
from passlab.model.doubts import Unmodelled
from passlab.reference import barrier_ops, memory_ops
from passlab.reference.atomic_ops import descriptor_reduce
from passlab.reference.dot_ops import dot
from passlab.reference.inexact import Numbers, bare, inexact, moved, precision_of, slack_of, where
from passlab.reference.machine import Machine, Record, follows, handles, shape_of, whole
from passlab.reference.numbers import Array, Undecidable, stored_dtype, working_dtype
from passlab.reference.precision import EXACT, Precision

_TENSOR_MAP_SIZES = (1, 2, 4, 4, 8, 8, 2, 4, 4, 8, 2)  # Bytes, by the hardware's number for an element type.


@dataclass(eq=False)
class Shared:
    cells: Array  # By program and position.
    filled: Array
    slack: Array | None
    precision: Precision = EXACT
    writers: dict[Op | None, None] = field(default_factory=dict)


def _rows(view: Record) -> tuple[Array, Array]:
    programs = np.arange(len(view.fixed.cells)).reshape(-1, *[1] * (view.parts[0].ndim - 1))
    return programs, view.parts[0]


def fetch(machine: Machine, view: Record) -> Numbers:
    at, shared = _rows(view), view.fixed
    machine.used_junk |= not shared.filled[at].all()
    return inexact(shared.cells[at], shared.precision, None if shared.slack is None else shared.slack[at])


def put(machine: Machine, view: Record, values: Numbers, wanted: Array | None = None) -> None:
    at, chosen = _rows(view), machine.lanes(wanted, view.parts[0])
    shared: Shared = view.fixed
    shared.precision |= precision_of(values)
    shared.writers[machine.op] = None
    shared.cells[at] = bare(values) if chosen is None else np.where(chosen, bare(values), shared.cells[at])
    if shared.slack is not None and not shared.precision.exact:
        shared.slack[at] = slack_of(values) if chosen is None else np.where(chosen, slack_of(values), shared.slack[at])
    shared.filled[at] |= True if chosen is None else chosen


@follows("ttg.local_alloc")
def allocate(machine: Machine, op: Op, values: Numbers | None = None) -> Record:
    kind = shaped(op.results[0].type)
    size = (len(machine.who), kind.size)
    cells = np.full(size, machine.junk, working_dtype(kind.element))
    slack = np.zeros(size, np.result_type(cells, np.float32)) if machine.keeps_slack else None
    shared = Shared(cells, np.zeros(size, bool), slack)
    view = Record((np.arange(kind.size).reshape(1, *kind.shape),), shared)
    if values is not None:
        put(machine, view, values)
    return view


@handles("ttg.local_load")
def _local_load(machine: Machine, op: Op, view: Record, token: None = None) -> Numbers:
    return fetch(machine, view)


@follows("ttg.local_store")
def _local_store(machine: Machine, op: Op, values: Numbers, view: Record) -> None:
    put(machine, view, values)


@handles("ttg.memdesc_subview", "ttg.memdesc_index", "ttg.memdesc_subslice")
def _part(machine: Machine, op: Op, view: Record, *starts: Array) -> Record:
    positions, shape = view.parts[0], shape_of(op)
    rank = positions.ndim - 1
    given = list(starts) or [np.array([each]) for each in op.integers("offsets")]
    if op.name.endswith("index") and len(shape) == rank:  # A row of a 1-D buffer keeps its rank.
        given = [starts[0] * shape[0]]
    for axis, (start, side) in enumerate(zip(given, (1,) * (rank - len(shape)) + shape), 1):
        along = start.reshape(-1, *[1] * rank) + np.arange(side).reshape(
            [side if each == axis else 1 for each in range(rank + 1)]
        )
        positions = np.take_along_axis(positions, np.clip(along, 0, positions.shape[axis] - 1), axis)
    return Record((positions.reshape(len(positions), *shape),), view.fixed)


@follows("tt.trans", "ttg.memdesc_trans")
def _transpose(machine: Machine, op: Op, a: Any) -> Any:
    order = [0, *(1 + axis for axis in op.integers("order"))]
    if isinstance(a, Record):
        return Record((a.parts[0].transpose(order),), a.fixed)
    return moved(lambda each: each.transpose(order), a)


@handles("ttg.memdesc_reshape")
def _reshape(machine: Machine, op: Op, view: Record) -> Record:
    return Record((view.parts[0].reshape(-1, *shape_of(op)),), view.fixed)


@follows("ttg.async_copy_global_to_local")
def _copy(
    machine: Machine, op: Op, pointers: Numbers, view: Record, mask: Numbers | None = None, other: Any = None
) -> None:
    """NVIDIA's instruction fills masked lanes with zeros, whatever `other` says."""
    element = shaped(op.operands[0].type).pointee
    put(machine, view, memory_ops.read(machine, pointers, mask, element, other if machine.is_for_amd else None))


@follows("tt.dot", "ttng.dot_async", "ttng.warp_group_dot")
def _dot(machine: Machine, op: Op, a: Any, b: Any, c: Numbers, use_c: Numbers | None = None) -> Numbers:
    def tile(operand: Any, value: Value) -> Numbers:
        return fetch(machine, operand) if isinstance(operand, Record) else whole(operand, value)

    if use_c is not None:
        c = where(machine.certain(use_c).reshape(-1, *[1] * (bare(c).ndim - 1)), c, np.zeros(1, bare(c).dtype))
    return dot(machine, op, tile(a, op.operands[0]), tile(b, op.operands[1]), c)


@follows("ttng.dot_wait", "ttng.warp_group_dot_wait")
def _wait_for_dots(machine: Machine, op: Op, *values: Any) -> list[Any]:
    return list(values)


@handles(*(f"ttg.{name}" for name in ("async_commit_group", "async_wait", "local_dealloc")))
@handles(*(f"ttng.{name}" for name in ("fence_async_shared", "async_tma_store_wait", "tensormap_fenceproxy_acquire")))
@handles("ttng.inval_barrier")
def _ordering(machine: Machine, op: Op, *operands: Any) -> None:
    return None


@handles("ttg.global_scratch_alloc")
def _scratch(machine: Machine, op: Op) -> Array:
    """Only descriptors are kept there, by their address."""
    machine.scratch[None] = machine.scratch.get(None, 0) - (1 << 20)
    return np.array([machine.scratch[None]], np.int64)


def _slot(address: Array) -> int:
    if (address != address[0]).any():
        raise Undecidable(Unmodelled.DIVERGENT_DESCRIPTORS)
    return int(address[0])


@handles("ttng.tensormap_create")
def _create_map(machine: Machine, op: Op, address: Array, *operands: Array) -> None:
    """Sizes come fastest dimension first, and strides in bytes without that dimension's."""
    _, (base,), _, sizes, strides, _ = ([machine.values[each] for each in group] for group in op.segments())
    width = _TENSOR_MAP_SIZES[op.integer("elem_type")]
    parts = (base, *sizes[::-1], *(each // width for each in strides[::-1]), np.ones(1, np.int64))
    machine.scratch[_slot(address)] = Record(parts, memory_ops.Tiles(op.integer("fill_mode") == 1))


@handles("ttng.reinterpret_tensor_descriptor", "tt.reinterpret_tensor_descriptor", "ttng.tensor_desc_to_tma_ptr")
def _open_map(machine: Machine, op: Op, address: Any) -> Record | None:
    return address if isinstance(address, Record) else machine.scratch.get(_slot(address))


@handles("ttng.async_tma_copy_global_to_local", "ttng.async_tma_gather")
def _tma_load(machine: Machine, op: Op, descriptor: Record | None, *rest: Any) -> None:
    *starts, barrier, view, wanted = rest
    if not machine.among_active(wanted).any():
        return
    if (
        descriptor is None
        or "tensordesc" not in op.operands[0].type
        or any(isinstance(each, Record) for each in starts)
    ):
        raise Undecidable(Unmodelled.TMA_COPY)
    values = memory_ops.read_tile(machine, op, descriptor, starts, wanted)
    barrier_ops.complete_copy(machine, barrier, op.operands[-2], wanted)
    if bare(values).dtype != view.fixed.cells.dtype:
        values = machine.certain(values).view(stored_dtype(shaped(op.operands[-2].type).element))
    values = moved(lambda each: each.reshape(-1, *view.parts[0].shape[1:]), values)
    put(machine, view, values, wanted.reshape(-1, *[1] * (view.parts[0].ndim - 1)))


@handles("ttng.async_tma_copy_local_to_global", "ttng.async_tma_reduce", "ttng.async_tma_scatter")
def _tma_store(machine: Machine, op: Op, descriptor: Record | None, *rest: Any) -> None:
    if descriptor is None or "tensordesc" not in op.operands[0].type:
        raise Undecidable(Unmodelled.TMA_COPY)
    store = descriptor_reduce if op.name.endswith("reduce") else memory_ops.descriptor_store
    store(machine, op, descriptor, fetch(machine, rest[-1]), *rest[:-1])
