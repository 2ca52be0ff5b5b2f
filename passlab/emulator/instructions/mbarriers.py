"""Barriers in shared memory, which count arrivals and the bytes of asynchronous copies.

Their state is kept apart. The memory holds only a mark, which shows when something else has been stored over one.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from passlab.emulator.decoding import SCOPES, Decoder, Run, decodes
from passlab.emulator.machine import Machine, Strand
from passlab.emulator.regions import Part
from passlab.emulator.shadow import Manner
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import Array, collapsed
from passlab.model.emulation import Trouble

_SIZE, _MOST = 8, 2**20 - 1
_MARK = np.array([[0x7FF8_6261_7272_6965]], np.uint64)


class MBarrier:
    """Each array has a row for each cluster, or one for all. `threads` are always those that act on this barrier."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.expected: Array = np.zeros((1, 1), np.int64)
        self.pending = self.bytes = self.phase = self.expected
        self.gathered: Array = np.zeros((1, 1, 1), np.int32)  # The clocks of those that have arrived,
        self.released = self.gathered  # and of the phases that are complete.
        self._agent: int | None = None

    @property
    def agent(self) -> int:
        """That of the copies which report to it."""
        if self._agent is None:
            self._agent = self.machine.order.new_agent()
        return self._agent

    def _total(self, threads: Array, amounts: Array | int) -> Array:
        batch = self.machine.batch
        return collapsed(batch.in_groups(threads * np.asarray(amounts, np.int64), batch.threads).sum(-1))

    def initialise(self, threads: Array, counts: Array) -> None:
        self.machine.require((counts > 0) & (counts <= _MOST), threads, Trouble.MBARRIER_COUNT)
        count = collapsed((threads * counts).max(1, keepdims=True).astype(np.int64))
        is_kept = count == 0
        self.expected, self.pending = np.where(is_kept, self.expected, count), np.where(is_kept, self.pending, count)
        self.bytes, self.phase = self.bytes * is_kept, self.phase * is_kept

    def expect_bytes(self, threads: Array, amounts: Array | int) -> None:
        self.bytes = self.bytes + self._total(threads, amounts)
        self.machine.require(abs(self.bytes) <= _MOST, threads, Trouble.MBARRIER_COUNT)

    def deliver_bytes(self, threads: Array, amount: int) -> None:
        """Copies that those threads have just issued, under this barrier's agent, count as done."""
        agent = self.agent
        clock = self.gather(threads)
        clock[:, 0, agent] = clock.max((1, 2))
        self.gathered = np.maximum(self.gathered, clock)
        self.expect_bytes(threads, -amount)
        self.settle()

    def gather(self, threads: Array, with_copies: bool = False) -> Array:
        order = self.machine.order
        clock = order.release(self.machine.batch.warps_of(threads), with_copies=with_copies)
        self.gathered = np.maximum(order.widened(self.gathered), clock)
        return clock

    def arrive(self, threads: Array, counts: Array | int, with_copies: bool = False) -> None:
        self.machine.require(counts <= self.pending, threads, Trouble.MBARRIER_COUNT)
        self.pending = self.pending - self._total(threads, counts)
        if (self.pending < 0).any():
            raise Unmodelled("where more threads arrive at once than a phase expects")
        self.gather(threads, with_copies)
        self.settle()

    def settle(self) -> None:
        is_complete = (self.expected > 0) & (self.pending == 0) & (self.bytes == 0)
        if is_complete.any():
            widened = self.machine.order.widened
            self.released = np.where(is_complete[..., None], widened(self.gathered), widened(self.released))
            self.phase, self.pending = self.phase + is_complete, np.where(is_complete, self.expected, self.pending)
            self.machine.changes += 1

    def has_completed(self, threads: Array, parity: Array) -> Array:
        has = self.phase & 1 != parity & 1
        if (passing := threads & has).any():
            self.machine.order.acquire(self.machine.batch.warps_of(passing), self.released)
        return has


class MBarriers:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._by_offset: dict[int, MBarrier] = {}

    def live(self, space: str, address: Array, threads: Array) -> Iterator[tuple[MBarrier, Array]]:
        """Each barrier that those threads name, and which of them do."""
        part = self._locate(space, address, threads, Manner.STRONG)
        part.note_read()
        self._machine.require(part.read() == _MARK, threads, Trouble.NO_MBARRIER)
        return self._each(part)

    def mark(self, space: str, address: Array, threads: Array, is_live: bool) -> Iterator[tuple[MBarrier, Array]]:
        part = self._locate(space, address, threads, Manner.PLAIN)
        part.note_write(None)
        part.write(_MARK * np.uint64(is_live))
        return self._each(part)

    def _locate(self, space: str, address: Array, threads: Array, manner: Manner) -> Part:
        machine = self._machine
        part, *others = machine.memory.locate(space, machine.access(address, _SIZE, threads, manner))
        if others or part.region is not machine.memory.shared:
            machine.fault(Trouble.NO_MBARRIER, threads)
        return part

    def _each(self, part: Part) -> Iterator[tuple[MBarrier, Array]]:
        offsets, active = np.broadcast_arrays(part.offset, part.active)
        for offset in np.unique(offsets[active]).tolist():
            if offset not in self._by_offset:
                self._by_offset[offset] = MBarrier(self._machine)
            yield self._by_offset[offset], active & (offsets == offset)


def _space(d: Decoder) -> str:
    d.need("b64")
    d.choice(("release", "acquire", "relaxed"))
    d.choice(SCOPES)
    d.synchronises = True
    return d.space()


@decodes("mbarrier.init")
def _initialise(d: Decoder) -> Run:
    space, read_address, read_count = _space(d), d.address(), d.source("u32")

    def run(strand: Strand) -> None:
        for barrier, threads in strand.machine.part(MBarriers).mark(space, read_address(strand), strand.active, True):
            barrier.initialise(threads, read_count(strand))

    return run


@decodes("mbarrier.inval")
def _invalidate(d: Decoder) -> Run:
    space, read_address = _space(d), d.address()

    def run(strand: Strand) -> None:
        strand.machine.part(MBarriers).mark(space, read_address(strand), strand.active, False)

    return run


@decodes("mbarrier.expect_tx")
def _expect(d: Decoder) -> Run:
    space, read_address, read_bytes = _space(d), d.address(), d.source("u32")

    def run(strand: Strand) -> None:
        for barrier, threads in strand.machine.part(MBarriers).live(space, read_address(strand), strand.active):
            barrier.expect_bytes(threads, read_bytes(strand))
            barrier.settle()

    return run


@decodes("mbarrier.arrive")
def _arrive(d: Decoder) -> Run:
    """The state that it returns is the phase."""
    expects_bytes, space, write, read_address = d.has("expect_tx"), _space(d), d.target(), d.address()
    read_amount = d.source("u32") if d.operands else d.reader(1, "u32")

    def run(strand: Strand) -> None:
        amount, state = read_amount(strand), np.zeros((1, 1), np.int64)
        for barrier, threads in strand.machine.part(MBarriers).live(space, read_address(strand), strand.active):
            state = np.where(threads, barrier.phase, state)
            if expects_bytes:
                barrier.expect_bytes(threads, amount)
            barrier.arrive(threads, 1 if expects_bytes else amount)
        write(strand, state)

    return run


@decodes("cp.async.mbarrier.arrive")
def _arrive_after_copies(d: Decoder) -> Run:
    count, space, read_address = int(d.has("noinc")), _space(d), d.address()

    def run(strand: Strand) -> None:
        for barrier, threads in strand.machine.part(MBarriers).live(space, read_address(strand), strand.active):
            barrier.arrive(threads, count, with_copies=True)

    return run


@decodes("mbarrier.try_wait", "mbarrier.test_wait")
def _test(d: Decoder) -> Run:
    kind, space, write, read_address = "u32" if d.has("parity") else "s64", _space(d), d.target(), d.address()
    read_phase = d.source(kind)
    if d.operands:
        d.source("u32")  # How long it may wait.
    d.synchronises = False

    def run(strand: Strand) -> None:
        is_complete = np.zeros((1, 1), bool)
        for barrier, threads in strand.machine.part(MBarriers).live(space, read_address(strand), strand.active):
            is_complete = is_complete | (threads & barrier.has_completed(threads, read_phase(strand)))
        strand.polled |= bool((strand.active & ~is_complete).any())
        write(strand, is_complete)

    return run
