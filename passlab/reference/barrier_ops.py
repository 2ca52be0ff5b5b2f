"""Warp specialisation, and the mbarriers by which its partitions wait for each other.

Each copy and product is complete before the next op. Barriers are counted in such a kernel, and also where no emulator
will follow, so that a wait which cannot end is seen.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from passlab.ir.tree import Block, Op, Value
from passlab.ir.types import bit_width, shaped
from passlab.model.doubts import Unmodelled
from passlab.model.target import Target, is_emulated
from passlab.reference.machine import Machine, Record, follows, handles
from passlab.reference.numbers import Array, Undecidable
from passlab.reference.partitions import Partitions

_LANES = 32
_ALL = np.ones(1, bool)


@dataclass
class _Barriers:
    """Those of one buffer, by program and position."""

    count: Array
    pending: Array
    pending_bytes: Array
    parity: Array


def _found(machine: Machine, view: Record, wanted: Array = _ALL) -> tuple[_Barriers, tuple[Array, Array]]:
    """With the places of that barrier in the programs that execute the op."""
    key, shape = (_Barriers, view.fixed), view.fixed.cells.shape
    if key not in machine.scratch:
        machine.scratch[key] = _Barriers(*np.zeros((4, *shape), np.int64))
    barriers = machine.scratch[key]
    programs = np.flatnonzero(np.broadcast_to(machine.among_active(wanted), shape[:1]))
    positions = np.broadcast_to(view.parts[0].reshape(len(view.parts[0]), -1)[:, 0], shape[:1])
    return barriers, (programs, positions[programs])


def arrive(machine: Machine, view: Record, wanted: Array = _ALL, count: int = 1, more_bytes: int = 0) -> None:
    if machine.partitions is None:
        return
    barriers, at = _found(machine, view, wanted)
    barriers.pending[at] -= count
    barriers.pending_bytes[at] += more_bytes
    is_complete = (barriers.pending[at] == 0) & (barriers.pending_bytes[at] == 0)
    barriers.parity[at] ^= is_complete
    barriers.pending[at] = np.where(is_complete, barriers.count[at], barriers.pending[at])


def complete_copy(machine: Machine, barrier: Record, buffer: Value, wanted: Array) -> None:
    tile = shaped(buffer.type)
    arrive(machine, barrier, wanted, count=0, more_bytes=-tile.size * bit_width(tile.element) // 8)


def _counts_barriers(module: Op) -> bool:
    arch = Target.named_in_ir(module.get("ttg.target").strip('"'))
    if arch and not is_emulated(arch) and module.integer("ttg.num-ctas", 1) == 1:
        return True
    return any(each.name == "ttg.warp_specialize" for each in module.walk())


@handles("ttng.init_barrier")
def _initialise(machine: Machine, op: Op, view: Record) -> None:
    if machine.partitions is None and _counts_barriers(machine.module):
        machine.partitions = Partitions()
    if machine.partitions:
        barriers, at = _found(machine, view)
        barriers.count[at] = barriers.pending[at] = op.integer("count")
        barriers.pending_bytes[at] = barriers.parity[at] = 0


@handles("ttng.arrive_barrier")
def _arrive(machine: Machine, op: Op, view: Record, wanted: Array = _ALL) -> None:
    arrive(machine, view, wanted, op.integer("count"))


@handles("ttng.barrier_expect")
def _expect(machine: Machine, op: Op, view: Record, wanted: Array) -> None:
    arrive(machine, view, wanted, more_bytes=op.integer("size"))


@handles("ttng.async_copy_mbarrier_arrive")
def _arrive_after_copies(machine: Machine, op: Op, view: Record) -> None:
    """Every thread arrives. Unless told otherwise it first adds itself to the count, which comes to nothing."""
    if machine.partitions and op.has("noIncrement"):
        arrive(machine, view, count=machine.partitions.threads or _default_threads(machine))


@handles("ttng.tc_gen5_commit")
def _commit(machine: Machine, op: Op, view: Record, *others: Any) -> None:
    arrive(machine, view, _predicate(others))


@handles("ttng.wait_barrier")
def _wait(machine: Machine, op: Op, view: Record, phase: Array, *others: Any) -> None:
    if machine.partitions:
        barriers, at = _found(machine, view, _predicate(others))
        awaited = np.broadcast_to(phase, len(barriers.parity))[at[0]] & 1
        own = machine.values, machine.active
        machine.partitions.wait_until(lambda: bool((barriers.parity[at] != awaited).all()))
        machine.values, machine.active = own


def _predicate(operands: Sequence[Any]) -> Array:
    """It is optional, and buffers may follow it."""
    return operands[0] if operands and not isinstance(operands[0], Record) else _ALL


def _default_threads(machine: Machine) -> int:
    return _LANES * machine.module.integer("ttg.num-warps")


@follows("ttg.warp_specialize")
def _specialise(machine: Machine, op: Op, *captures: Any) -> list[Any]:
    if machine.module.integer("ttg.num-ctas", 1) > 1:
        raise Undecidable(Unmodelled.PARTITIONS_IN_A_CLUSTER)
    holder, own = op.regions[1][0].ops[0], (machine.values, machine.active)
    yielded: dict[Block, list[Any]] = {}
    given = [*captures, *(machine.values[each] for each in holder.operands)]

    def run(region: list[Block], values: dict[Value, Any], arguments: Sequence[Any]) -> None:
        machine.values, machine.active = values, own[1]
        yielded[region[0]] = machine.run_region(region, arguments)

    others = zip(holder.regions, op.integers("partitionNumWarps"))
    bodies = [(functools.partial(run, region, {}, given), _LANES * warps) for region, warps in others]
    default = functools.partial(run, op.regions[0], machine.values, ())
    machine.partitions = machine.partitions or Partitions()
    machine.partitions.run([*bodies, (default, _default_threads(machine))])
    machine.values, machine.active = own
    return yielded[op.body]
