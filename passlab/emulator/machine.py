"""The state that instructions act on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn, Protocol, TypeVar

import numpy as np

from passlab.emulator.batch import Batch, Schedule
from passlab.emulator.memory import Memory
from passlab.emulator.regions import Access, Part
from passlab.emulator.shadow import Manner, Suspicions
from passlab.emulator.stops import Faulted
from passlab.emulator.taps import Taps
from passlab.emulator.values import EVERYONE, Array, DType, bits_of, first_of, split
from passlab.model.emulation import MachineFault, Site, Trouble
from passlab.ptx.syntax import Instruction

T = TypeVar("T")


class Value(Protocol):
    """What a register holds: an array of its width, or a part of a matrix that becomes one when it is looked at."""

    def view(self, dtype: DType, /) -> Array: ...


def settled(value: Any) -> Array:
    """A register's bits, for the emulator's own use, which is no read by the kernel."""
    return bits_of(value) if isinstance(value, np.ndarray) else value.bits()


class Machine:
    """One batch, while it runs."""

    def __init__(self, batch: Batch, memory: Memory, schedule: Schedule, suspicions: Suspicions) -> None:
        self.batch, self.memory, self.order = batch, memory, memory.order
        self.schedule, self.suspicions = schedule, suspicions
        self.instruction: Instruction
        self.taps: Taps | None = None
        self.printed: list[str] | None = None  # None where nobody reads it.
        self.exited: Array = ~EVERYONE
        self.work = 0  # About one for each value that was computed.
        self.changes = 0  # Counts what could end a spin loop.
        self.arrivals = 0  # At barriers that were not passed at once.
        self.polls_shared_memory = self.polls_global_memory = False
        self._parts: dict[object, Any] = {}

    def part(self, make: Callable[[Machine], T]) -> T:
        """State that only some instructions need, made when it is first asked for."""
        if make not in self._parts:
            self._parts[make] = make(self)
        return self._parts[make]

    def site(self, threads: Array, instruction: Instruction | None = None) -> Site:
        row, thread = first_of(threads)
        return self.batch.geometry.site(instruction or self.instruction, self.batch.programs[row], thread)

    def fault(self, trouble: Trouble, threads: Array) -> NoReturn:
        raise Faulted(MachineFault(trouble, self.site(threads)))

    def require(self, holds: Array, threads: Array, trouble: Trouble) -> None:
        if (failing := threads & ~holds).any():
            self.fault(trouble, failing)

    def access(self, address: Array, size: int, active: Array, manner: Manner = Manner.PLAIN) -> Access:
        """One that each thread makes for itself."""
        return Access(self.instruction, address, size, active, self.batch.thread, self.batch.warp, manner)

    def load(self, space: str, access: Access) -> Array:
        parts = self.memory.locate(space, access)
        for part in parts:
            meets = part.note_read()
            self.suspicions.atomics_take_turns |= meets
        return self.read(parts)

    def read(self, parts: list[Part]) -> Array:
        values, access = parts[0].read(), parts[0].access
        for part in parts[1:]:
            values = np.where(part.active, part.read(), values)
        if self.schedule.notes_reads:
            reads, line = self.suspicions.reads, access.instruction.line
            reads[line] = reads.get(line, 0) + _checksum(values, access, self.batch.rows)
        return values

    def eventually(self, agents: Array, work: Callable[[], None]) -> None:
        """Does the work that those agents have just been given: now, or under a late schedule when it is awaited."""
        self.suspicions.has_asynchronous_work = True
        if self.schedule.late:
            self.order.when_awaited(agents, work)
        else:
            work()

    def store(self, space: str, access: Access, values: Array) -> None:
        for part in self.memory.locate(space, access):
            part.store(values, backwards=self.schedule.warp_order < 0)
            if part.region is not self.memory.shared or self.polls_shared_memory:
                self.changes += 1


def _checksum(values: Array, access: Access, rows: int) -> int:
    """A sum over the lanes, so it does not matter how they were divided among strands."""
    weights = np.arange(1, rows + 1)[:, None] * 4099 + access.thread
    by_lane = split(values, np.dtype(np.uint8)) @ (np.arange(access.size) * 257 + 1)
    return int((by_lane * weights * access.active).sum())


class Strand:
    """Threads that are at the same instruction. Its registers have values for all threads, of which only its own count.

    So arithmetic needs no mask. Registers are never changed in place, which makes splitting a strand cheap.
    """

    __slots__ = ("active", "guard", "machine", "mask", "pc", "polled", "registers")

    def __init__(self, machine: Machine, pc: int, mask: Array, registers: dict[str, Value]) -> None:
        self.machine, self.pc, self.mask, self.registers = machine, pc, mask, registers
        self.guard: Array | None = None  # The current instruction's predicate, if that leaves some thread out.
        self.active = mask  # The threads that execute the current instruction.
        self.polled = False  # It has looked at something that others change, so a branch back may be a spin loop.
