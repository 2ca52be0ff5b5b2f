"""Blackwell's tensor memory, and the `tcgen05` ops that multiply into it. Its buffers are kept as shared ones are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from passlab.ir.tree import Op, Value
from passlab.ir.types import shaped
from passlab.model.doubts import UnknownOp
from passlab.reference.barrier_ops import arrive
from passlab.reference.dot_ops import Factor, dot, scaled_dot
from passlab.reference.inexact import Numbers, bare, moved, where
from passlab.reference.machine import Machine, Record, follows, handles, shape_of
from passlab.reference.numbers import Array, Undecidable
from passlab.reference.shared_ops import allocate, fetch, put

follows("ttng.tmem_alloc")(allocate)


def _for_tiles(flag: Array) -> Array:
    return flag.reshape(-1, 1, 1)


@handles("ttng.tmem_load")
def _load(machine: Machine, op: Op, view: Record, *token: None) -> Numbers:
    if op.has("redOp"):
        raise Undecidable(UnknownOp(f"{op.name} with a reduction"))
    return fetch(machine, view)


@follows("ttng.tmem_store")
def _store(machine: Machine, op: Op, view: Record, *rest: Any) -> None:
    *_, values, wanted = rest
    put(machine, view, values, _for_tiles(machine.certain(wanted)))


@handles("ttng.tmem_subslice")
def _subslice(machine: Machine, op: Op, view: Record) -> Record:
    start, axis = (op.integer("N"), -1) if op.has("N") else (op.integer("offset"), op.integer("dim", 1) - 2)
    return Record((np.take(view.parts[0], range(start, start + shape_of(op)[axis]), axis),), view.fixed)


@handles("ttng.tmem_copy")
def _copy(machine: Machine, op: Op, source: Record, destination: Record, *barrier: Record) -> None:
    put(machine, destination, _in_rows(fetch(machine, source), destination.parts[0].shape[1]))
    for each in barrier:
        arrive(machine, each)


def _in_rows(values: Numbers, rows: int) -> Numbers:
    """Scales may lie in shared memory as the copy wants them: in chunks of 32 by 4 rows and 4 columns."""

    def unchunked(chunks: Array) -> Array:
        by_chunk = chunks.reshape(len(chunks), rows // 128, -1, 32, 4, 4)
        return by_chunk.transpose(0, 1, 4, 3, 2, 5).reshape(len(chunks), rows, -1)

    return values if bare(values).shape[1:-1] == (rows,) else moved(unchunked, values)


def _multiply(machine: Machine, op: Op, product: Callable[[Numbers, str], Numbers]) -> None:
    """The operands start with A, B and the accumulator. They end with two flags, the barriers, and one for each."""
    flags = [machine.certain(machine.values[each]) for each in op.operands if each.type == "i1"]
    after_flags = op.operands[[each.type for each in op.operands].index("i1") + 2 :]
    barriers = [machine.values[each] for each in after_flags if each.type != "i1"]
    accumulates, wanted, view = flags[0], flags[1], machine.values[op.operands[2]]
    if (running := machine.among_active(wanted)).any():
        with machine.only(running):
            zero = np.zeros(1, view.fixed.cells.dtype)
            is_read = machine.among_active(accumulates).any()
            addend = where(_for_tiles(accumulates), fetch(machine, view), zero) if is_read else zero
            put(machine, view, product(addend, shaped(op.operands[2].type).element))
    for barrier, arrives in zip(barriers, flags[2:] or [wanted]):
        arrive(machine, barrier, arrives & wanted)


@handles("ttng.tc_gen5_mma")
def _mma(machine: Machine, op: Op, a: Record, b: Record, *rest: Any) -> None:
    if op.has("is_unsigned"):
        raise Undecidable(UnknownOp(f"{op.name} of unsigned integers"))
    _multiply(machine, op, lambda c, element: dot(machine, op, fetch(machine, a), fetch(machine, b), c, None, element))


@handles("ttng.tc_gen5_mma_scaled")
def _scaled_mma(machine: Machine, op: Op, *operands: Any) -> None:
    a, b, accumulator, a_scales, b_scales = [each for each in op.operands if "memdesc" in each.type][:5]

    def factor(name: str, data: Value, scales: Value, rows: int) -> Factor:
        tile, by_row = (fetch(machine, machine.values[each]) for each in (data, scales))
        kind, element = op.integer(f"{name}_type"), shaped(data.type).element
        return Factor(machine.certain(tile), kind, element, machine.certain(_in_rows(by_row, rows)))

    def product(addend: Numbers, element: str) -> Numbers:
        rows, columns = shaped(accumulator.type).shape
        return scaled_dot(
            machine, op, factor("a", a, a_scales, rows), factor("b", b, b_scales, columns), addend, element
        )

    _multiply(machine, op, product)
