"""Where in their tiles the accesses of one program meet a byte of a tensor.

Accesses at two positions may belong to any two threads, so a kernel must put a barrier between them. At one position,
as in an update in place, they belong to two threads only by the layouts that the compiler chooses.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import shaped
from passlab.model.emulation import Positions
from passlab.model.launch import Location, users_line
from passlab.reference.evaluate import Evaluation
from passlab.reference.execute import execute
from passlab.reference.inexact import bare
from passlab.reference.machine import Machine
from passlab.reference.memory import APART
from passlab.reference.memory_ops import BARRIERS, target_of
from passlab.reference.numbers import Undecidable, stored_dtype

# For each access, which operand is its mask.
_MASK_AT = {"tt.load": 1, "tt.store": 2, "tt.atomic_rmw": 2, "tt.atomic_cas": 3}


class _Touch(NamedTuple):
    line: Location | None
    writes: bool
    position: tuple[int, int]  # The size of its tile, and its index there in row-major order.


class _Watcher:
    def __init__(self, address: int, lines: Collection[Location | None]) -> None:
        self.address, self.lines = address, set(lines)
        self.found: set[Positions] = set()
        self._since_a_barrier: dict[int, set[_Touch]] = collections.defaultdict(set)

    def __call__(self, machine: Machine, op: Op) -> None:
        if op.name in BARRIERS:
            for program in machine.who[machine.among_active(np.ones(len(machine.who), bool))]:
                self._since_a_barrier.pop(int(program), None)
        elif op.name in _MASK_AT and users_line(op.locations) in self.lines:
            self._note_access(machine, op)

    def _note_access(self, machine: Machine, op: Op) -> None:
        operands = [machine.values[each] for each in op.operands]
        addresses, mask, element = target_of(op, operands[0], next(iter(operands[_MASK_AT[op.name] :]), None))
        starts, lanes = bare(addresses), machine.lanes(bare(mask), bare(addresses))
        meets = (starts <= self.address) & (self.address < starts + stored_dtype(element).itemsize)
        shape = _tile_shape(op, meets.shape[1:])
        meets = np.broadcast_to(meets if lanes is None else meets & lanes, (len(machine.who), *shape))
        for row, index in zip(*np.nonzero(meets.reshape(len(meets), -1))):
            touch = _Touch(users_line(op.locations), op.name != "tt.load", (math.prod(shape), int(index)))
            earlier = self._since_a_barrier[int(machine.who[row])]
            rivals = (
                each for each in earlier if (each.writes or touch.writes) and {each.line, touch.line} == self.lines
            )
            self.found |= {
                Positions.SAME if each.position == touch.position else Positions.DIFFERENT for each in rivals
            }
            earlier.add(touch)


def _tile_shape(op: Op, of_addresses: tuple[int, ...]) -> tuple[int, ...]:
    """An array has length 1 on an axis along which it does not vary, and a block pointer's type is no tensor."""
    return np.broadcast_shapes(shaped(op.operands[0].type).shape, of_addresses)


def positions_of(
    reference: Evaluation, buffer: int, offset: int, lines: Collection[Location | None]
) -> Positions | None:
    """Of accesses to that byte on those source lines, of which one writes, with no barrier between them.

    None if the kernel as written has no such pair.
    """
    watchers: list[_Watcher] = []

    def new_watcher() -> _Watcher:
        watchers.append(_Watcher(((buffer + 1) << APART) + offset, lines))
        return watchers[-1]

    try:
        execute(reference.task, reference.programs, new_watcher=new_watcher)
    except Undecidable:
        return None
    return next((each for each in (Positions.DIFFERENT, Positions.SAME) if each in watchers[-1].found), None)
