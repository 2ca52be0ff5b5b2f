"""Notices *conflicts*: two accesses to one place, of which one writes, that nothing orders.

Each cell remembers its last write and two of its reads, as *stamps*. A cell is as large as the smallest access so far.
A conflict is only a suspicion; `hazards` finds out whether it can change a result.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from passlab.emulator.batch import Batch
from passlab.emulator.order import AGENT_BITS, Order, Queue
from passlab.emulator.values import WARP, Array, first_of
from passlab.model.emulation import Hazard, HazardKind, Place
from passlab.ptx.syntax import Instruction

# A stamp holds, from its low bits up: the thread's number in the run, the agent, the manner and the time.
THREAD_BITS = 26
_MANNER_AT = THREAD_BITS + AGENT_BITS
_TIME_AT = _MANNER_AT + 2
_THREAD, _AGENT = (1 << THREAD_BITS) - 1, (1 << AGENT_BITS) - 1


class Manner(IntEnum):
    PLAIN = 0
    STRONG = 1  # Atomic, volatile, or with a memory order. Two such accesses are no race.
    COPY = 2  # By `cp.async`.
    PROXY = 3  # By TMA or `wgmma`, which go through the asynchronous proxy.


@dataclass(frozen=True)
class Conflict:
    hazard: Hazard
    programs: tuple[int, ...]  # Two, if it is between clusters.


@dataclass
class Suspicions:
    conflicts: dict[tuple[HazardKind, int, int, bool], Conflict] = field(default_factory=dict)
    atomics_take_turns: bool = False  # Threads meet at a strong access, and one uses what it reads there.
    sums_in_any_order: set[str | None] = field(default_factory=set)  # Buffers where threads' float atomics meet.
    has_asynchronous_work: bool = False
    left_running: Hazard | None = None  # A block exits during its TMA store. The ISA does not say what that does.
    reads: dict[int, int] = field(default_factory=dict)  # By line of the PTX; see `Schedule.notes_reads`.

    def add(self, hazard: Hazard, programs: tuple[int, ...]) -> None:
        """The first of each pair of instructions stands for all."""
        key = hazard.kind, hazard.first.ptx_line if hazard.first else 0, hazard.second.ptx_line, len(programs) > 1
        self.conflicts.setdefault(key, Conflict(hazard, programs))


class Lanes(NamedTuple):
    """The parts of one access that act. The arrays are flat."""

    instruction: Instruction
    manner: Manner
    size: int
    offset: Array  # In the shadow.
    row: Array
    thread: Array
    agent: Array


# For each lane of a write, a cluster in which it changes what is there, or -1.
Changes = Callable[[], Array]


class Shadow:
    def __init__(self, size: int, place: Callable[[int], Place], suspicions: Suspicions, is_shared: bool) -> None:
        """Shared memory is a cluster's own, so there a stamp counts threads within the cluster."""
        self.place, self.suspicions, self.is_shared = place, suspicions, is_shared
        self.cell = 16
        self.written: Array = np.zeros(-(-size // self.cell), np.int64)
        self.reads: list[Array] = []
        self.batch: Batch
        self.order: Order

    def repeat(self, times: int) -> None:
        self.written, self.reads = np.tile(self.written, times), [np.tile(each, times) for each in self.reads]

    def note_read(self, lanes: Lanes, fenced_at: Array | None = None) -> bool:
        """Returns whether it meets another warp's strong write. `fenced_at` is each lane's last proxy fence."""
        index, stamps = self._index(lanes), self._stamps(lanes)
        written = self._cells(self.written, lanes)[index]
        meets = self._check(written, lanes)
        if self.is_shared and not written.all():
            self._suspect(HazardKind.UNWRITTEN, written == 0, written, lanes)
        if fenced_at is not None:
            unfenced = (written >> _TIME_AT > fenced_at[:, None]) & (written >> _MANNER_AT & 3 == Manner.PLAIN)
            self._suspect(HazardKind.MISSING_FENCE, unfenced, written, lanes)
        self._remember_read(index, stamps, lanes)
        return meets

    def note_write(self, lanes: Lanes, changes: Changes) -> tuple[bool, Array]:
        """Returns whether it meets another warp's strong access, and for each lane the stamp that it was given."""
        index, stamps = self._index(lanes), self._stamps(lanes)
        meets = [self._check(self._cells(each, lanes)[index], lanes, changes) for each in (self.written, *self.reads)]
        self._cells(self.written, lanes)[index] = stamps
        return any(meets), stamps

    def note_overwritten(self, lanes: Lanes, stamps: Array, changes: Changes) -> None:
        """After a write: lanes that met at one cell must have brought the same value."""
        winners = self._cells(self.written, lanes)[self._index(lanes), :1]
        if lanes.manner is not Manner.STRONG and (lost := winners != stamps).any():
            rows = changes()
            self._suspect(HazardKind.RACE, lost & (rows >= 0)[:, None], winners, lanes._replace(row=rows))

    def _index(self, lanes: Lanes) -> Array:
        if lanes.size < self.cell:
            parts, self.cell = self.cell // lanes.size, lanes.size
            self.written, self.reads = self.written.repeat(parts), [each.repeat(parts) for each in self.reads]
        return lanes.offset >> lanes.size.bit_length() - 1

    def _cells(self, table: Array, lanes: Lanes) -> Array:
        return table.reshape(-1, lanes.size // self.cell)

    def _first_thread(self, lanes: Lanes) -> Array | int:
        return 0 if self.is_shared else (lanes.row + self.batch.earlier) * self.batch.threads

    def _stamps(self, lanes: Lanes) -> Array:
        when: int = self.order.history.tick(lanes.instruction) << _TIME_AT | lanes.manner << _MANNER_AT
        return (when + (lanes.agent << THREAD_BITS) + lanes.thread + self._first_thread(lanes))[:, None]

    def _unordered(self, stamps: Array, lanes: Lanes) -> Array:
        clocks, warp = self.order.clocks, lanes.thread // WARP
        agent = stamps >> THREAD_BITS & _AGENT
        clock = (warp if len(clocks) == 1 else lanes.row * clocks.shape[1] + warp) * clocks.shape[2]
        # An agent of an earlier batch may not exist in this one, but then it is of another cluster.
        unordered = (stamps >> _TIME_AT >= clocks.take(clock[:, None] + agent, mode="clip")) & (agent != warp[:, None])
        if not self.is_shared:
            cluster = (lanes.row + self.batch.earlier)[:, None]
            unordered |= ((stamps & _THREAD) // self.batch.threads != cluster) & (stamps != 0)
        return unordered

    def _check(self, stamps: Array, lanes: Lanes, changes: Changes | None = None) -> bool:
        if not stamps.any() or not (unordered := self._unordered(stamps, lanes)).any():
            return False
        meets = False
        if lanes.manner is Manner.STRONG:
            is_strong = stamps >> _MANNER_AT & 3 == Manner.STRONG
            meets = bool((unordered & is_strong).any())
            unordered &= ~is_strong
        if changes and unordered.any():
            lanes = lanes._replace(row=changes())
            unordered &= (lanes.row >= 0)[:, None]
        self._suspect(HazardKind.RACE, unordered, stamps, lanes)
        return meets

    def _remember_read(self, index: Array, stamps: Array, lanes: Lanes) -> None:
        """Of the reads that a later write could race with, it keeps the last, and the one farthest from that."""
        self.reads = self.reads or [np.zeros_like(self.written) for _ in range(2)]
        last, other = (self._cells(each, lanes) for each in self.reads)
        earlier = [each for each in (last[index], other[index]) if each.any()]
        last[index] = stamps
        other[index[::-1]] = stamps[::-1]
        for candidate in earlier:
            if (is_open := self._unordered(candidate, lanes)).any():
                newest = last[index] & _THREAD
                is_open &= abs((candidate & _THREAD) - newest) >= abs((other[index] & _THREAD) - newest)
                lane, part = np.nonzero(is_open)
                other[index[lane], part] = candidate[lane, part]

    def _suspect(self, kind: HazardKind, found: Array, stamps: Array, lanes: Lanes) -> None:
        """Notes one conflict for each earlier access, up to a few."""
        for _ in range(4):
            if not found.any():
                return
            lane, part = first_of(found)
            self._add(kind, int(stamps[lane, part]), lanes, lane)
            found = found & (stamps >> _TIME_AT != stamps[lane, part] >> _TIME_AT)

    def _add(self, kind: HazardKind, stamp: int, lanes: Lanes, lane: int) -> None:
        batch, history, row = self.batch, self.order.history, int(lanes.row[lane])
        program, time = batch.programs[row], stamp >> _TIME_AT
        number, thread = divmod(stamp & _THREAD, batch.threads)
        theirs = program if self.is_shared else history.programs[number]
        earlier, agent = history.instructions[time], stamp >> THREAD_BITS & _AGENT
        if kind is HazardKind.RACE and theirs == program and agent >= Queue.COPY * batch.geometry.warps:
            was_awaited = self.order.clocks[row % len(self.order.clocks), :, agent].max() > time
            kind = kind if was_awaited else HazardKind.MISSING_WAIT
        first = batch.geometry.site(earlier, theirs, thread) if earlier else None
        second = batch.geometry.site(lanes.instruction, program, int(lanes.thread[lane]))
        hazard = Hazard(kind, self.place(int(lanes.offset[lane])), first, second)
        self.suspicions.add(hazard, tuple(dict.fromkeys((theirs, program))))
