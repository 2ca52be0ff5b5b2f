"""Evaluates one call of a kernel, and judges other results by it."""

from __future__ import annotations

import functools
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from passlab.ir.tree import Op, Value, kernel_of
from passlab.ir.types import shaped
from passlab.model.difference import Difference, Mismatch, Tolerance
from passlab.model.doubts import OutOfBounds, SensitiveToRounding, Undefined, UnforeseenIr, Unmodelled, Weakness
from passlab.model.launch import Argument, Call, Descriptor, Launch, Scalar, Tensor
from passlab.reference import memory_ops, scalar_ops, shared_ops, tensor_ops  # noqa: F401  (They fill the table of ops.)
from passlab.reference.compare import compare
from passlab.reference.machine import Machine, Record
from passlab.reference.memory import APART, Buffer, Memory, Retry
from passlab.reference.numbers import Array, Undecidable, rounded, stored_dtype
from passlab.reference.precision import Precision
from passlab.reference.weakness import weakness_of

_BATCH_ELEMENTS = 1 << 17  # In the largest tile of a batch, so that memory does not grow with the grid.
_WORK = 1 << 30  # Elements to compute for one call, a few seconds; a larger grid is sampled.
_JUNK = 3
_NOISE_MARGIN = 8  # How many times larger than the effect of rounding a difference must be.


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
    precision: Precision
    programs: Sequence[int]  # Those that were run.

    @property
    def sampled(self) -> bool:
        return len(self.programs) < math.prod(self.task.call.grid)

    def contents(self, index: int) -> bytes:
        return self.buffers[index].data.tobytes()

    def tolerance_of(self, index: int) -> float:
        """The relative tolerance of one buffer; 0 where it has one right answer."""
        return self.precision.tolerance if self.buffers[index].writer is not None else 0.0

    @functools.cached_property
    def weakness(self) -> Weakness | None:
        """Why agreement with this evaluation would show little."""
        return weakness_of(self.task.module, self.task.call, self.buffers, len(self.programs))

    @property
    def tolerance(self) -> Tolerance:
        precision, programs = self.precision, math.prod(self.task.call.grid)
        return Tolerance(precision.tolerance, precision.coarsest, precision.longest, len(self.programs), programs)


def evaluate(
    task: Task, programs: Sequence[int] | None = None, noise: int | None = None, work: int = _WORK
) -> Evaluation:
    """Raises Undecidable. Without `programs`, all are run if `work` allows, else a seeded sample with both ends."""
    if not task.call.has_data:
        raise Undecidable(Unmodelled.INPUTS_NOT_KEPT)
    try:
        first, used_junk = _evaluate(task, programs, noise, work, 0)
    except Undecidable as error:
        if isinstance(error.doubt, OutOfBounds) and not _strays_with_other_junk(task, programs, work, error):
            raise Undecidable(Undefined.VALUE, error.location) from None
        raise
    if used_junk and noise is None:
        try:
            second, _ = _evaluate(task, first.programs, None, work, _JUNK)
        except Undecidable as error:
            if isinstance(error.doubt, OutOfBounds):  # It did not stray with the first junk.
                raise Undecidable(Undefined.VALUE, error.location) from None
            raise
        if any(not np.array_equal(a.data, b.data) for a, b in zip(first.buffers, second.buffers)):
            raise Undecidable(Undefined.VALUE)
    return first


def _strays_with_other_junk(task: Task, programs: Sequence[int] | None, work: int, stray: Undecidable) -> bool:
    """An address or a mask that comes from an undefined value does not show that a GPU makes the access."""
    try:
        _evaluate(task, programs, None, work, _JUNK)
    except Undecidable as error:
        return isinstance(error.doubt, OutOfBounds) and error.location == stray.location
    return False


def _evaluate(
    task: Task, programs: Sequence[int] | None, noise: int | None, work: int, junk: int
) -> tuple[Evaluation, bool]:
    names = {tensor.buffer: name for name, tensor in reversed(task.call.tensors.items())}
    watched = [False] * len(task.call.buffers)
    deadline = time.monotonic() + task.seconds
    while True:
        buffers = [
            Buffer(names.get(at, "?"), task.read(each.blob or ""), watched[at])
            for at, each in enumerate(task.call.buffers)
        ]
        precision = Precision(None if noise is None else np.random.default_rng(noise))
        machine = Machine(task.module, task.call.grid, Memory(buffers), precision, deadline, junk)
        try:
            with np.errstate(all="ignore"):
                ran = _run(machine, task, programs, work)
            return Evaluation(task, buffers, precision, ran), machine.used_junk
        except Retry:
            watched = [buffer.note_readers for buffer in buffers]
        except (ValueError, TypeError, IndexError, KeyError, AttributeError, RecursionError, MemoryError) as error:
            # A release may give a known op a form that is not foreseen. That must end as "undecided", not as a verdict.
            raise Undecidable(UnforeseenIr(f"{type(error).__name__}: {error}")) from error


def _run(machine: Machine, task: Task, programs: Sequence[int] | None, work: int) -> Sequence[int]:
    kernel = kernel_of(task.module)
    if kernel is None:
        raise Undecidable(Unmodelled.NO_KERNEL)
    arguments = list(_arguments(task, kernel.body.arguments))
    largest = max((shaped(value.type).size for op in task.module.walk() for value in op.results), default=1)
    width, total = max(_BATCH_ELEMENTS // largest, 1), math.prod(task.call.grid)

    def run(numbers: Sequence[int]) -> None:
        for start in range(0, len(numbers), width):
            machine.who = np.array(numbers[start : start + width], np.int64 if total >> 31 else np.int32)
            machine.values.clear()
            machine.run_function(kernel, arguments)

    if programs is not None or total <= width:
        run(chosen := range(total) if programs is None else programs)
        return chosen
    ends = [*range(width // 2), *range(total - (width - width // 2), total)]
    run(ends)
    middle, affordable = range(width // 2, ends[width // 2]), max(work // max(machine.work, 1) - 1, 0) * width
    if affordable >= len(middle):
        run(middle)
        return range(total)
    run(sample := sorted(random.Random(0).sample(middle, affordable)))
    return [*ends, *sample]


def _arguments(task: Task, values: Sequence[Value]) -> Iterator[Any]:
    waiting = list(values)
    for parameter in (each for each in task.launch.parameters if each.type != "constexpr"):
        for given in _flattened(task.call.arguments.get(parameter.name), waiting):
            element = shaped(waiting.pop(0).type).element
            if isinstance(given, Record):
                yield given
            elif element.startswith(("f", "bf")):
                yield rounded(np.array([given], np.float64), element)
            else:
                yield np.array([int(given) % (1 << 64)], np.uint64).astype(stored_dtype(element))


def _address(tensor: Tensor) -> int:
    return ((tensor.buffer + 1) << APART) + tensor.offset


def _flattened(argument: Argument | None, waiting: Sequence[Value]) -> list[Any]:
    if isinstance(argument, Scalar):
        return [argument.value]
    if isinstance(argument, Tensor):
        return [_address(argument)]
    if not isinstance(argument, Descriptor) or argument.round_to_tf32:
        raise Undecidable(Unmodelled.ARGUMENT)
    sizes = [*argument.shape, *argument.strides]
    if "tensordesc" in waiting[0].type:
        parts = tuple(np.array([each], np.int64) for each in (_address(argument.base), *sizes))
        return [Record(parts, memory_ops.Tiles(argument.pad_with_nan)), *sizes]
    flags = [
        value for value, slot in zip((argument.pad_with_nan, False), waiting[1 + len(sizes) :]) if slot.type == "i1"
    ]
    return [_address(argument.base), *sizes, *flags, *sizes]


def difference(reference: Evaluation, contents: Callable[[int], bytes]) -> Mismatch | None:
    """Where other contents of the buffers are wrong. Raises Undecidable if rounding could explain that."""
    for name, tensor in reference.task.call.tensors.items():
        found = _compare(reference, contents(tensor.buffer), tensor, reference.precision.tolerance)
        if found is None:
            continue
        if not reference.precision.exact:
            noisy = (evaluate(reference.task, reference.programs, noise=seed) for seed in range(3))
            shifts = (_compare(reference, each.contents(tensor.buffer), tensor, 0.0) for each in noisy)
            if not found.decisive or found.largest < _NOISE_MARGIN * max(
                (each.largest for each in shifts if each), default=0
            ):
                raise Undecidable(SensitiveToRounding(name))
        return Mismatch(name, found)
    return None


def _compare(reference: Evaluation, found: bytes, tensor: Tensor, tolerance: float) -> Difference | None:
    buffer = reference.buffers[tensor.buffer]
    expected, written = buffer.data.tobytes(), buffer.written(with_atomics=not reference.sampled)
    if found == expected:
        return None
    only: Array | None = written if reference.sampled else None
    return compare(found, expected, tensor, tolerance, not reference.precision.exact, only, written)
