"""Which accesses happen before which, as vector clocks.

An *agent* is something whose accesses end in the order in which they begin: a warp, each of a warp's asynchronous
queues, and the copies that report to one mbarrier. Time counts the accesses of the whole run. Each warp has a *clock*,
which gives for each agent the time before which that agent's accesses are known to have ended. A barrier passes clocks
on, and a wait moves a warp's entry for its own queue. So a copy in flight is simply an access that no clock covers yet.

The threads of one warp are taken to be in step with each other.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from passlab.emulator.stops import GaveUp, Unmodelled
from passlab.emulator.values import WARP, WARPGROUP, Array
from passlab.model.emulation import CannotEmulate
from passlab.ptx.syntax import Instruction

TIME_BITS, AGENT_BITS = 23, 12
_GROUPS_KEPT = 128


class Queue(IntEnum):
    OWN = 0  # The warp's ordinary accesses.
    COPY = 1  # `cp.async`.
    BULK_READ = 2  # The two halves of a bulk copy to global memory.
    BULK_WRITE = 3
    WGMMA = 4


class History:
    """What has run so far, over all batches."""

    def __init__(self) -> None:
        self.instructions: list[Instruction | None] = [None]  # By time. Time 0 means never.
        self.programs: list[int] = []

    def tick(self, instruction: Instruction | None = None) -> int:
        if len(self.instructions) >> TIME_BITS:
            raise GaveUp(CannotEmulate.TOO_SLOW)
        self.instructions.append(instruction)
        return len(self.instructions) - 1


class _Pending(NamedTuple):
    time: int
    agents: Array
    finish: Callable[[], None]


class Order:
    """Sets of warps are masks with a column for each warp of the cluster."""

    def __init__(self, history: History, warps: int) -> None:
        self.history, self.warps = history, warps
        self.clocks: Array = np.ones((1, warps, len(Queue) * warps), np.int32)  # By cluster, warp and agent.
        self._warp = np.arange(warps)
        self._commits: dict[Queue, Array] = {}  # The times of each warp's last groups, the newest first.
        self._pending: list[_Pending] = []

    def agents(self, queue: Queue, warps: Array) -> Array:
        """A warpgroup has one queue of `wgmma` between its warps."""
        leaders = warps - warps % (WARPGROUP // WARP) if queue is Queue.WGMMA else warps
        return queue * self.warps + leaders

    def new_agent(self) -> int:
        agent: int = self.clocks.shape[2]
        if agent >> AGENT_BITS:
            raise Unmodelled("with so many mbarriers")
        self.clocks = np.pad(self.clocks, ((0, 0), (0, 0), (0, 1)))
        return agent

    def widened(self, clock: Array) -> Array:
        """With entries for the agents that were made since."""
        missing = self.clocks.shape[2] - clock.shape[2]
        return np.pad(clock, ((0, 0), (0, 0), (0, missing))) if missing else clock

    def release(self, warps: Array, groups: int = 1, with_copies: bool = False) -> Array:
        """What those warps know, as one clock for each of so many equal groups of the cluster's warps."""
        now = self.history.tick()
        self.clocks[:, self._warp, self._warp] = now
        known = self.clocks * warps[:, :, None]
        if with_copies:
            known[:, self._warp, self.agents(Queue.COPY, self._warp)] = now * warps
        return known.reshape(len(known), groups, -1, known.shape[2]).max(2)

    def acquire(self, warps: Array, clock: Array) -> None:
        by_warp = self.widened(clock).repeat(self.warps // clock.shape[1], 1)
        self.clocks = np.maximum(self.clocks, by_warp * warps[:, :, None])
        self._finish_covered()

    def meet(self, warps: Array, groups: int) -> None:
        self.acquire(warps, self.release(warps, groups))

    def commit(self, queue: Queue, warps: Array) -> None:
        earlier = self._commits.get(queue, np.zeros((1, self.warps, _GROUPS_KEPT), np.int32))
        with_new = np.roll(earlier, 1, 2)
        with_new[:, :, 0] = self.history.tick()
        self._commits[queue] = np.where(warps[:, :, None], with_new, earlier)

    def wait(self, queue: Queue, warps: Array, left_pending: int) -> None:
        if left_pending >= _GROUPS_KEPT:
            raise Unmodelled("with so many groups")
        if queue not in self._commits:
            return
        ended = self._commits[queue][:, :, left_pending] * warps
        if len(ended) > len(self.clocks):
            self.clocks = self.clocks.repeat(len(ended), 0)
        own = (slice(None), self._warp, self.agents(queue, self._warp))
        self.clocks[own] = np.maximum(self.clocks[own], ended)
        self._finish_covered()

    def when_awaited(self, agents: Array, finish: Callable[[], None]) -> None:
        """Calls `finish` as soon as any warp can know that what those agents have just begun has ended."""
        self._pending.append(_Pending(self.history.tick(), np.unique(agents), finish))

    def finish_all(self) -> None:
        for each in self._pending:
            each.finish()
        self._pending = []

    def _finish_covered(self) -> None:
        if not self._pending:
            return
        known, pending, self._pending = self.clocks.max((0, 1)), self._pending, []
        for each in pending:
            if known[each.agents].max() > each.time:
                each.finish()
            else:
                self._pending.append(each)
