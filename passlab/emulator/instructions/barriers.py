"""The barriers of a block and of a cluster, and fences."""

from __future__ import annotations

import numpy as np

from passlab.emulator.decoding import SCOPES, Blocked, Decoder, Outcome, Reader, Run, decodes
from passlab.emulator.machine import Machine, Strand
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import EVERYONE, WARP, Array, at, collapsed, first_of
from passlab.model.emulation import Trouble

_NAMED_BARRIERS, _CLUSTER = 16, -1


class _Barrier:
    """One for each group of `size` threads. It counts threads, and a waiting thread holds the phase that frees it."""

    def __init__(self, machine: Machine, size: int) -> None:
        self.machine, self.size, self.groups = machine, size, machine.batch.threads // size
        self.arrived: Array = np.zeros((1, self.groups), np.int64)
        self.phase: Array = np.zeros((1, self.groups), np.int64)
        self.tickets: Array = np.zeros((1, 1), np.int64)  # 0 for a thread that is not waiting.
        self.gathered: Array = np.zeros((1, self.groups, 1), np.int32)  # The clocks of those that have arrived,
        self.released = self.gathered  # and of the last phase.

    def _count(self, threads: Array) -> Array:
        return self.machine.batch.in_groups(threads, self.size).sum(-1)

    def _needed(self, expected: int | None) -> Array:
        """Threads that have exited are not waited for."""
        return np.minimum(self._count(~self.machine.exited), expected or self.size)

    def pass_at_once(self, threads: Array, expected: int | None) -> bool:
        """The usual case: all whom it waits for are in one strand."""
        if self.arrived.any() or self.tickets.any():
            return False
        if threads is not EVERYONE or expected:
            here = self._count(threads)
            if not ((here == 0) | (here == self._needed(expected))).all():
                return False
        self.machine.order.meet(self.machine.batch.warps_of(threads), self.groups)
        return True

    def arrive(self, threads: Array, will_wait: bool) -> None:
        order = self.machine.order
        clock = order.release(self.machine.batch.warps_of(threads), self.groups)
        self.gathered = np.maximum(order.widened(self.gathered), clock)
        self.arrived = self.arrived + self._count(threads)
        if will_wait:
            self.tickets = np.where(threads, self.phase.repeat(self.size, 1) + 1, self.tickets)
        self.machine.arrivals += 1

    def settle(self, expected: int | None) -> None:
        if expected and (self.arrived > expected).any():
            raise Unmodelled("where more threads arrive at once than it expects")
        is_complete = (self.arrived > 0) & (self.arrived >= self._needed(expected))
        if is_complete.any():
            widened = self.machine.order.widened
            self.released = np.where(is_complete[..., None], widened(self.gathered), widened(self.released))
            self.gathered = self.gathered * ~is_complete[..., None]
            self.phase, self.arrived = self.phase + is_complete, self.arrived * ~is_complete
            self.machine.arrivals += 1

    def wait(self, threads: Array) -> Outcome:
        is_free = threads & (self.tickets > 0) & (self.phase.repeat(self.size, 1) >= self.tickets)
        if is_free.any():
            self.machine.order.acquire(self.machine.batch.warps_of(is_free), self.released)
            self.tickets = collapsed(self.tickets * ~is_free)
        blocked = threads & ~is_free
        return Blocked(blocked) if blocked.any() else None


class _Barriers:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._made: dict[int, _Barrier] = {}

    def __getitem__(self, number: int) -> _Barrier:
        if number not in self._made:
            geometry = self._machine.batch.geometry
            size = geometry.threads if number == _CLUSTER else geometry.block_threads
            self._made[number] = _Barrier(self._machine, size)
        return self._made[number]


def uniform(strand: Strand, read: Reader) -> int:
    values = read(strand)
    if values.size == 1:
        return int(values.item())
    value = at(values, *first_of(strand.active))
    if (strand.active & (values != value)).any():
        raise Unmodelled("with an operand that differs among threads")
    return value


@decodes("bar", "barrier")
def _block_barrier(d: Decoder) -> Run:
    d.has("cta")
    d.has("aligned")
    waits, read_number = d.one_of(("sync", "arrive")) == "sync", d.source("u32")
    read_count = d.source("u32") if d.operands else None
    d.synchronises = True

    def run(strand: Strand) -> Outcome:
        machine, threads = strand.machine, strand.active
        number, expected = uniform(strand, read_number), uniform(strand, read_count) if read_count else None
        if number >= _NAMED_BARRIERS or (expected or 0) % WARP:
            machine.fault(Trouble.BARRIER_OPERANDS, threads)
        if (expected or 0) > machine.batch.geometry.block_threads:
            raise Unmodelled("for more threads than a block has")
        barrier = machine.part(_Barriers)[number]
        if waits and barrier.pass_at_once(threads, expected):
            return None
        if (newcomers := threads & (barrier.tickets == 0)).any():
            barrier.arrive(newcomers, waits)
        barrier.settle(expected)
        return barrier.wait(threads) if waits else None

    return run


@decodes("barrier.cluster.arrive")
def _arrive_in_cluster(d: Decoder) -> Run:
    d.choice(("release", "relaxed"))
    d.has("aligned")
    d.synchronises = True

    def run(strand: Strand) -> None:
        barrier = strand.machine.part(_Barriers)[_CLUSTER]
        if (strand.active & (barrier.tickets > 0)).any():
            raise Unmodelled("twice with no wait between")
        barrier.arrive(strand.active, will_wait=True)
        barrier.settle(None)

    return run


@decodes("barrier.cluster.wait")
def _wait_in_cluster(d: Decoder) -> Run:
    d.has("acquire")
    d.has("aligned")

    def run(strand: Strand) -> Outcome:
        barrier = strand.machine.part(_Barriers)[_CLUSTER]
        barrier.settle(None)
        return barrier.wait(strand.active)

    return run


@decodes("fence", "membar", "fence.mbarrier_init", "fence.proxy.tensormap::generic")
def _fence(d: Decoder) -> Run:
    """Every access is seen by all threads at once here, so there is nothing for these to do."""
    d.choice(("sc", "acq_rel", "acquire", "release"))
    d.one_of((*SCOPES, "gl"))
    if d.operands and "tensormap" in d.instruction.name:
        d.address()
        d.number()
    return lambda strand: None


@decodes("fence.proxy.async")
def _proxy_fence(d: Decoder) -> Run:
    space = d.space()

    def run(strand: Strand) -> None:
        machine = strand.machine
        for buffer in machine.memory.buffers if space in ("global", "generic") else ():
            buffer.fence(machine.order.history.tick())
        if space != "global":
            blocks = machine.batch.groups_of(strand.active, machine.batch.geometry.block_threads)
            machine.memory.shared.fence(blocks, machine.order.history.tick())

    return run
