"""What the reference has at each tap, in one program."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from passlab.emulator.taps import MOST_SEEN
from passlab.ir.tree import Op, Value
from passlab.ir.types import shaped
from passlab.judge.ops.tapping import Tap
from passlab.reference.evaluate import OTHER_JUNK, Task
from passlab.reference.execute import execute
from passlab.reference.inexact import bare, precision_of, slack_of
from passlab.reference.machine import Machine, Record, Unbounded
from passlab.reference.memory import APART
from passlab.reference.numbers import Array
from passlab.reference.shared_ops import fetch
from passlab.reference.slack import distance

_WRITES_GLOBAL = (
    "store",
    "atomic_rmw",
    "atomic_cas",
    "descriptor_store",
    "async_tma_copy_local_to_global",
    "async_tma_reduce",
)


@dataclass(frozen=True)
class Expected:
    """A value at one time. The arrays are flat, in row-major order."""

    values: Array
    slack: Array  # Infinite where the element may be anything.
    tolerance: float
    time: int


@dataclass
class Trace:
    """It is the reference's watcher."""

    taps: dict[Op, list[Tap]]
    expected: dict[Tap, list[Expected]] = field(default_factory=lambda: collections.defaultdict(list))
    writers: dict[int, dict[Op, None]] = field(default_factory=lambda: collections.defaultdict(dict))  # By buffer.
    fillers: dict[Value, dict[Op | None, None]] = field(default_factory=dict)  # What writes each view's allocation.
    is_whole: bool = True
    _time: int = 0

    def __call__(self, machine: Machine, op: Op) -> None:
        for tap in self.taps.get(op, ()):
            self._note(machine, tap)
        if op.name.partition(".")[2] in _WRITES_GLOBAL:
            target = machine.values[op.operands[0]]
            addresses = target.parts[0] if isinstance(target, Record) else bare(target)
            for home in np.unique(addresses + (1 << APART - 1) >> APART).tolist():
                self.writers[home - 1][op] = None

    def _note(self, machine: Machine, tap: Tap) -> None:
        value, shape = machine.values[tap.value], (1, *shaped(tap.value.type).shape)
        self._time += math.prod(shape)
        self.is_whole = self._time <= MOST_SEEN
        if not self.is_whole:
            return
        if tap.is_of_memory:
            self.fillers[tap.value] = value.fixed.writers
        numbers = fetch(machine, value) if tap.is_of_memory else value
        precision = precision_of(numbers)
        slack = slack_of(numbers) if machine.keeps_slack or precision.exact else np.float32("inf")
        flat = (np.broadcast_to(each, shape).ravel() for each in (bare(numbers), slack))
        self.expected[tap].append(Expected(next(flat), next(flat), precision.tolerance, self._time))


def trace(task: Task, program: int, taps: Sequence[Tap]) -> Trace:
    """Raises Undecidable. An element that changes with the undefined values is left open."""
    try:
        first, second = (_trace(task, program, taps, junk, keeps_slack=True) for junk in (0, OTHER_JUNK))
    except Unbounded:
        first, second = (_trace(task, program, taps, junk, keeps_slack=False) for junk in (0, OTHER_JUNK))
    for tap, times in first.expected.items():
        with np.errstate(all="ignore"):
            times[:] = [
                dataclasses.replace(ours, slack=np.where(distance(ours.values, theirs.values) > 0, np.inf, ours.slack))
                for ours, theirs in zip(times, second.expected[tap])
            ]
    return first


def _trace(task: Task, program: int, taps: Sequence[Tap], junk: int, keeps_slack: bool) -> Trace:
    by_op: dict[Op, list[Tap]] = {}
    for tap in taps:
        by_op.setdefault(tap.op, []).append(tap)
    traces = []

    def new_trace() -> Trace:
        traces.append(Trace(by_op))
        return traces[-1]

    execute(task, [program], junk=junk, keeps_slack=keeps_slack, new_watcher=new_trace)
    return traces[-1]
