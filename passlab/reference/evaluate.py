"""Evaluates one call of a kernel."""

from __future__ import annotations

import functools
import math
import operator
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from passlab.ir.tree import Op, kernel_of
from passlab.ir.types import shaped
from passlab.model.difference import Tolerance
from passlab.model.doubts import Liberty, OutOfBounds, Undefined, UnforeseenIr, Unmodelled, Weakness
from passlab.model.launch import Call, Launch, Tensor
from passlab.reference import (  # noqa: F401  (They fill the table of ops.)
    atomic_ops,
    dot_ops,
    float_ops,
    function_ops,
    memory_ops,
    reduce_ops,
    scalar_ops,
    shared_ops,
    tensor_ops,
)
from passlab.reference.arguments import bind
from passlab.reference.compare import beyond
from passlab.reference.machine import Machine, Unbounded
from passlab.reference.memory import Buffer, Memory, Retry
from passlab.reference.numbers import Array, Undecidable, torch_dtype
from passlab.reference.precision import EXACT, Precision
from passlab.reference.slack import distance
from passlab.reference.weakness import weakness_of

_BATCH_ELEMENTS = 1 << 17  # In the largest tile of a batch, so that memory does not grow with the grid.
_WORK = 1 << 30  # Elements to compute for one call, a few seconds; a larger grid is sampled.
_JUNK = 3
_NOISE_SEEDS = range(3)


@dataclass(frozen=True)
class Task:
    module: Op
    launch: Launch
    call: Call
    read: Callable[[str], bytes]  # Gives a blob.
    seconds: float = 120.0
    name: str = ""  # Tells its module from others.


@dataclass(frozen=True)
class Evaluation:
    task: Task
    buffers: Sequence[Buffer]
    programs: Sequence[int]  # Those that were run.
    steering: Precision = EXACT  # Of the inexact values that chose a branch or an address.

    @property
    def sampled(self) -> bool:
        return len(self.programs) < math.prod(self.task.call.grid)

    def contents(self, index: int) -> bytes:
        return self.buffers[index].data.tobytes()

    def precision_of(self, index: int) -> Precision:
        return self.buffers[index].precision | self.steering

    @property
    def precision(self) -> Precision:
        """Of all the outputs together."""
        return functools.reduce(operator.or_, (each.precision for each in self.buffers), self.steering)

    def tolerance_of(self, index: int) -> float:
        """The relative tolerance of one buffer; 0 where it has one right answer."""
        return self.precision_of(index).tolerance if self.buffers[index].writer is not None else 0.0

    @property
    def tolerance(self) -> Tolerance:
        outputs = [at for at, buffer in enumerate(self.buffers) if buffer.writer is not None]
        loosest = max(map(self.precision_of, outputs), key=lambda each: each.tolerance, default=EXACT)
        tighter = [at for at in outputs if self.precision_of(at).coarsest != loosest.coarsest]
        return Tolerance(
            loosest.tolerance,
            loosest.coarsest,
            loosest.longest,
            programs_run=len(self.programs),
            programs=math.prod(self.task.call.grid),
            tighter=tuple((self.buffers[at].name, self.tolerance_of(at)) for at in tighter),
        )

    @functools.cached_property
    def weakness(self) -> Weakness | None:
        """Why agreement with this evaluation would show little."""
        return weakness_of(self.task.module, self.task.call, self.buffers, len(self.programs))

    @functools.cached_property
    def _with_slack(self) -> Sequence[Buffer] | None:
        """It costs a few evaluations, so it is worked out only once a result differs."""
        try:
            return _evaluate(self.task, self.programs, _WORK, junk=0, keeps_slack=True)[0].buffers
        except (Unbounded, Undecidable):
            return None

    def slack_of(self, tensor: Tensor) -> Array | float:
        """For each element of the tensor's buffer, how far from this evaluation's a right result can be."""
        if self.precision_of(tensor.buffer).exact:
            return 0.0
        if self._with_slack is None:
            return math.inf
        try:
            with np.errstate(all="ignore"):
                return self._with_slack[tensor.buffer].slack_as(torch_dtype(tensor.dtype))
        except Undecidable:  # It was written as a type of another width.
            return math.inf

    @functools.cached_property
    def _with_noise(self) -> list[Sequence[Buffer]]:
        try:
            runs = (_evaluate(self.task, self.programs, _WORK, 0, keeps_slack=True, seed=seed) for seed in _NOISE_SEEDS)
            return [evaluation.buffers for evaluation, _ in runs]
        except (Unbounded, Undecidable):
            return []

    def sensitivity_of(self, tensor: Tensor) -> float:
        """How far any element moves when every op errs at random, within what it may.

        Slack takes the worst case at each op, so down a chain of dots it grows much faster than errors do.
        """
        if self.precision_of(tensor.buffer).exact:
            return 0.0
        dtype, runs = torch_dtype(tensor.dtype), [buffers[tensor.buffer] for buffers in self._with_noise]
        if not runs or runs[0].unit != dtype.itemsize:
            return math.inf
        ours = self.buffers[tensor.buffer].view(dtype)
        with np.errstate(all="ignore"):
            return max(float((distance(each.view(dtype), ours) + each.slack_as(dtype)).max()) for each in runs)

    def liberty_of(self, tensor: Tensor) -> Liberty | None:
        if self.precision_of(tensor.buffer).exact:
            return None
        return (self._with_slack or self.buffers)[tensor.buffer].precision.liberty


def evaluate(task: Task, programs: Sequence[int] | None = None, work: int = _WORK) -> Evaluation:
    """Raises Undecidable. Without `programs`, all are run if `work` allows, else a seeded sample with both ends."""
    if not task.call.has_data:
        raise Undecidable(Unmodelled.INPUTS_NOT_KEPT)
    try:
        first, used_junk = _evaluate(task, programs, work, junk=0)
    except Undecidable as error:
        if isinstance(error.doubt, OutOfBounds) and not _strays_with_other_junk(task, programs, work, error):
            raise Undecidable(Undefined.VALUE, error.location) from None
        raise
    if used_junk:
        try:
            second, _ = _evaluate(task, first.programs, work, _JUNK)
        except Undecidable as error:
            if isinstance(error.doubt, OutOfBounds):  # It did not stray with the first junk.
                raise Undecidable(Undefined.VALUE, error.location) from None
            raise
        if not all(_same_but_for_rounding(first, second, tensor) for tensor in task.call.tensors.values()):
            raise Undecidable(Undefined.VALUE)
    return first


def _same_but_for_rounding(first: Evaluation, second: Evaluation, tensor: Tensor) -> bool:
    """Elements in an unspecified order may still be added up."""
    ours, theirs = first.buffers[tensor.buffer], second.buffers[tensor.buffer]
    if np.array_equal(ours.data, theirs.data):
        return True
    dtype, slack = torch_dtype(tensor.dtype), first.slack_of(tensor)
    return not beyond(theirs.view(dtype), ours.view(dtype), np.where(np.isinf(slack), 0, slack)).any()


def _strays_with_other_junk(task: Task, programs: Sequence[int] | None, work: int, stray: Undecidable) -> bool:
    """An address or a mask that comes from an undefined value does not show that a GPU makes the access."""
    try:
        _evaluate(task, programs, work, _JUNK)
    except Undecidable as error:
        return isinstance(error.doubt, OutOfBounds) and error.location == stray.location
    return False


def _evaluate(
    task: Task, programs: Sequence[int] | None, work: int, junk: int, keeps_slack: bool = False, seed: int | None = None
) -> tuple[Evaluation, bool]:
    names = {tensor.buffer: name for name, tensor in reversed(task.call.tensors.items())}
    watched = [False] * len(task.call.buffers)
    deadline = time.monotonic() + task.seconds
    while True:
        buffers = [
            Buffer(names.get(at, "?"), task.read(each.blob or ""), watched[at])
            for at, each in enumerate(task.call.buffers)
        ]
        noise = None if seed is None else np.random.default_rng(seed)
        machine = Machine(task.module, task.call.grid, Memory(buffers, keeps_slack), deadline, keeps_slack, junk, noise)
        try:
            with np.errstate(all="ignore"):
                ran = _run(machine, task, programs, work)
            return Evaluation(task, buffers, ran, machine.steering), machine.used_junk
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
