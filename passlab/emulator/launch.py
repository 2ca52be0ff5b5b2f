"""Runs a grid, batch by batch."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from passlab.emulator.batch import Batch, Geometry, Schedule
from passlab.emulator.machine import Machine
from passlab.emulator.memory import Memory, buffer_address
from passlab.emulator.order import History, Order
from passlab.emulator.program import Program
from passlab.emulator.regions import Buffer, SharedMemory
from passlab.emulator.scheduler import Scheduler
from passlab.emulator.shadow import THREAD_BITS, Suspicions
from passlab.emulator.stops import Faulted, GaveUp, MustWatch
from passlab.emulator.taps import Taps
from passlab.emulator.values import Array
from passlab.model.emulation import WINDOW_BITS, CannotEmulate, MachineFault, Trouble

_BATCH_THREADS = 1 << 14  # So that a batch's registers stay in the CPU's cache, and memory does not grow with the grid.
_FIRST_BATCH = 8
_BATCH_BYTES = 32 << 20  # Of shared and local memory.


@dataclass
class Launch:
    program: Program
    geometry: Geometry
    shared: int  # Bytes for each block, beyond the kernel's own variables.
    deadline: float  # A reading of `time.monotonic`.
    parameters: list[bytes] = field(default_factory=list)
    feeds: Mapping[int, Array] | None = None  # For a kernel with taps.
    prints: bool = False
    windows: list[int] = field(default_factory=list)  # Of each buffer.
    _buffers: list[tuple[str, bytes | int]] = field(default_factory=list)
    _watched: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        for variable in self.program.kernel.variables:
            self.allocate(variable.name, (variable.initial or b"").ljust(variable.size, b"\0"))

    def allocate(self, name: str, contents: bytes | int, window: int | None = None) -> int:
        """Returns its address. A number in the place of `contents` gives so many zeros."""
        self.windows.append(window or buffer_address(len(self._buffers)) >> WINDOW_BITS)
        self._buffers.append((name, contents))
        return self.windows[-1] << WINDOW_BITS

    @property
    def batch_size(self) -> int:
        kernel, geometry = self.program.kernel, self.geometry
        memory = geometry.blocks * (self.shared + kernel.static_shared) + geometry.threads * kernel.local_size
        return max(min(_BATCH_THREADS // geometry.threads, _BATCH_BYTES // max(memory, 1)), 1)

    def run(
        self, programs: Sequence[int], schedule: Schedule = Schedule(), batch_size: int = 0, work: float = np.inf
    ) -> Run:
        """From fresh buffers. Once `work` is spent, it starts no further batch. Raises GaveUp."""
        while True:
            run = Run(self, schedule, self._buffers, self._watched)
            try:
                with np.errstate(all="ignore"):
                    while batch := programs[
                        (done := len(run.programs)) : done + self._next_size(run, batch_size, work)
                    ]:
                        run.run_batch(batch)
            except MustWatch as restart:
                self._watched.add(restart.buffer)
                continue
            except Faulted as faulted:
                run.fault = faulted.fault
            return run

    def _next_size(self, run: Run, asked: int, work: float) -> int:
        """A small first batch shows what a program costs."""
        size, done = asked or self.batch_size, len(run.programs)
        if done == 0:
            return size if asked or math.isinf(work) else min(size, _FIRST_BATCH)
        affordable = (work - run.work) / run.work_of_a_program
        return int(max(min(size, affordable, (1 << THREAD_BITS) // self.geometry.threads - done), 0))

    def parameter_bytes(self) -> bytes:
        kernel, data = self.program.kernel, bytearray()
        for variable, value in zip(kernel.parameters, self.parameters, strict=True):
            data += bytes(kernel.names.symbols[variable.name].address - len(data)) + value
        return bytes(data)


class Run:
    def __init__(
        self, launch: Launch, schedule: Schedule, buffers: list[tuple[str, bytes | int]], watched: set[int]
    ) -> None:
        self.launch, self.schedule = launch, schedule
        self.suspicions, self._history = Suspicions(), History()
        self.buffers = [
            Buffer(at, name, contents, schedule.stale, self.suspicions) for at, (name, contents) in enumerate(buffers)
        ]
        for number in watched:
            self.buffers[number].start_watching()
        self.fault: MachineFault | None = None
        self.taps = None if launch.feeds is None else Taps(launch.geometry.threads, launch.feeds)
        self.printed: list[str] | None = [] if launch.prints else None
        self.work, self.work_of_a_program = 0, 0.0

    @property
    def programs(self) -> list[int]:
        """Those that were begun."""
        return self._history.programs

    def run_batch(self, programs: Sequence[int]) -> None:
        launch, kernel, schedule = self.launch, self.launch.program.kernel, self.schedule
        batch = Batch(launch.geometry, programs, len(self.programs))
        self._history.programs += programs
        size = kernel.static_shared + launch.shared
        shared = SharedMemory(batch, size, schedule.junk, schedule.stale, self.suspicions)
        constants = {"param": launch.parameter_bytes(), "const": kernel.constants}
        order = Order(self._history, launch.geometry.warps)
        memory = Memory(batch, order, dict(zip(launch.windows, self.buffers)), shared, constants, kernel.local_size)
        machine = Machine(batch, memory, schedule, self.suspicions)
        machine.taps, machine.printed = self.taps, self.printed
        try:
            Scheduler(launch.program, machine, launch.deadline).run()
        except Faulted as faulted:
            others_could_end_it = machine.polls_global_memory and len(self.programs) < math.prod(launch.geometry.grid)
            if faulted.fault.trouble is Trouble.DEADLOCK and others_could_end_it:
                raise GaveUp(CannotEmulate.WAITS_FOR_OTHER_BLOCKS) from None
            raise
        self.work += machine.work
        self.work_of_a_program = machine.work / len(programs)
