"""Executes one call of a kernel once: its programs in batches, or a sample of them."""

from __future__ import annotations

import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from passlab.ir.tree import Op, kernel_of
from passlab.ir.types import shaped
from passlab.model import launch
from passlab.model.doubts import FalseTensorHint, UnforeseenIr, Unmodelled
from passlab.model.errors import Cancelled
from passlab.model.launch import Call, Launch
from passlab.reference import (  # noqa: F401  (They fill the table of ops.)
    amd_ops,
    atomic_ops,
    barrier_ops,
    dot_ops,
    float_ops,
    function_ops,
    memory_ops,
    reduce_ops,
    scalar_ops,
    shared_ops,
    tensor_memory_ops,
    tensor_ops,
)
from passlab.reference.arguments import bind
from passlab.reference.machine import Machine, Watcher
from passlab.reference.memory import Buffer, Memory, Retry
from passlab.reference.numbers import Array, Undecidable
from passlab.reference.precision import Precision

WORK = 1 << 30  # Elements to compute for one call, a few seconds; a larger grid is sampled.
_BATCH_ELEMENTS = 1 << 17  # In the largest tile of a batch, so that memory does not grow with the grid.


@dataclass(frozen=True)
class Task:
    module: Op
    launch: Launch
    call: Call
    read: Callable[[str], bytes]  # Gives a blob.
    seconds: float = 120.0
    name: str = ""  # Tells its module from others.
    is_cancelled: Callable[[], bool] = lambda: False


@dataclass(frozen=True)
class Execution:
    buffers: Sequence[Buffer]
    programs: Sequence[int]
    steering: Precision
    used_junk: bool
    false_hint: FalseTensorHint | None


def execute(
    task: Task,
    programs: Sequence[int] | None,
    work: int = WORK,
    *,
    junk: int = 0,
    keeps_slack: bool = False,
    noise_seed: int | None = None,
    new_watcher: Callable[[], Watcher] | None = None,
) -> Execution:
    """Raises Undecidable; and if it keeps slack, Unbounded. It may start again, and then asks for a new watcher."""
    names = {tensor.buffer: name for name, tensor in reversed(task.call.tensors.items())}
    watched = [False] * len(task.call.buffers)
    deadline = time.monotonic() + task.seconds

    def check_time() -> None:
        if task.is_cancelled():
            raise Cancelled
        if time.monotonic() > deadline:
            raise Undecidable(Unmodelled.TOO_SLOW)

    while True:
        buffers = [
            Buffer(names.get(at, "?"), task.read(each.blob or ""), watched[at], _holes(task, each))
            for at, each in enumerate(task.call.buffers)
        ]
        noise = None if noise_seed is None else np.random.default_rng(noise_seed)
        memory = Memory(buffers, keeps_slack)
        machine = Machine(task.module, task.call.grid, memory, check_time, keeps_slack, junk, noise)
        machine.is_for_amd = task.launch.is_for_amd
        machine.watcher = new_watcher() if new_watcher else None
        try:
            with np.errstate(all="ignore"):
                ran = _run(machine, task, programs, work)
            return Execution(buffers, ran, machine.steering, machine.used_junk, machine.false_hint)
        except Retry:
            watched = [buffer.note_readers for buffer in buffers]
        except (ValueError, TypeError, IndexError, KeyError, AttributeError, RecursionError, MemoryError) as error:
            # A release may give a known op a form that is not foreseen. That must end as "undecided", not as a verdict.
            raise Undecidable(UnforeseenIr(f"{type(error).__name__}: {error}")) from error


def _run(machine: Machine, task: Task, programs: Sequence[int] | None, work: int) -> Sequence[int]:
    kernel = kernel_of(task.module)
    if kernel is None:
        raise Undecidable(Unmodelled.NO_KERNEL)
    arguments = [value for _, value in bind(task.launch, task.call, kernel.body.arguments)]
    largest = max((shaped(value.type).size for op in task.module.walk() for value in op.results), default=1)
    width, total = max(_BATCH_ELEMENTS // largest, 1), math.prod(task.call.grid)

    def run(numbers: Sequence[int]) -> None:
        for start in range(0, len(numbers), width):
            machine.who = np.array(numbers[start : start + width], np.int64 if total >> 31 else np.int32)
            machine.values.clear()
            machine.run_function(kernel, arguments)

    if total <= width or (programs is not None and len(programs) < total):
        run(chosen := range(total) if programs is None else programs)
        return chosen
    ends = [*range(width // 2), *range(total - (width - width // 2), total)]
    run(ends)
    middle, affordable = range(width // 2, ends[width // 2]), max(work // max(machine.work, 1) - 1, 0) * width
    if programs is not None or affordable >= len(middle):
        run(middle)
        return range(total)
    run(sample := sorted(random.Random(0).sample(middle, affordable)))
    return [*ends, *sample]


def _holes(task: Task, buffer: launch.Buffer) -> Array | None:
    if buffer.holes:
        return np.frombuffer(task.read(buffer.holes), bool)
    return np.broadcast_to(True, buffer.size) if buffer.unwritten else None
