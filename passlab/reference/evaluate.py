"""The reference result of one call of a kernel, and how far a right result can be from it."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from passlab.model.difference import OutputTolerance, Tolerance
from passlab.model.doubts import FalseTensorHint, Liberty, OutOfBounds, Undefined, Unmodelled, Weakness
from passlab.model.launch import Call, Tensor
from passlab.reference.compare import beyond, root_mean_square
from passlab.reference.execute import WORK, Task, execute
from passlab.reference.machine import Unbounded
from passlab.reference.memory import Buffer
from passlab.reference.numbers import Array, Undecidable, torch_dtype
from passlab.reference.precision import EXACT, Precision
from passlab.reference.slack import distance
from passlab.reference.weakness import weakness_of

__all__ = ["OTHER_JUNK", "Evaluation", "Task", "evaluate"]

OTHER_JUNK = 3
_NOISE_SEEDS = range(3)
_LARGE_SHARE = 0.25


@dataclass(frozen=True)
class _Bound:
    slack: Array | float
    liberty: Liberty | None


@dataclass(frozen=True)
class Evaluation:
    task: Task
    buffers: Sequence[Buffer]
    programs: Sequence[int]  # Those that were run.
    steering: Precision = EXACT  # Of the inexact values that chose a branch or an address.
    false_hint: FalseTensorHint | None = None
    used_junk: bool = False  # It met an undefined value, which changed no result.
    others_may_have_run: bool = True  # In what it is compared with, if it is a sample.

    @property
    def sampled(self) -> bool:
        return len(self.programs) < math.prod(self.task.call.grid)

    @property
    def unwritten_input(self) -> str | None:
        """An argument that is read where `torch.empty` left it, which is zero here and anything on a GPU."""
        return next((buffer.name for buffer in self.buffers if buffer.read_a_hole), None)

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
            tighter=tuple(OutputTolerance(self.buffers[at].name, self.tolerance_of(at)) for at in tighter),
        )

    @functools.cached_property
    def weakness(self) -> Weakness | None:
        """Why agreement with this evaluation would show little."""
        return weakness_of(self.task.module, self.task.call, self.buffers, len(self.programs))

    def slack_of(self, tensor: Tensor) -> Array | float:
        """For each element of the tensor's buffer, how far from this evaluation's a right result can be."""
        if self.precision_of(tensor.buffer).exact:
            return 0.0
        return self._bounds[tensor].slack if tensor in self._bounds else math.inf

    def liberty_of(self, tensor: Tensor) -> Liberty | None:
        precision = self.precision_of(tensor.buffer)
        return precision.liberty if precision.exact or tensor not in self._bounds else self._bounds[tensor].liberty

    def sensitivity_of(self, tensor: Tensor) -> float:
        """How far any element moves when every op errs at random, within what it may.

        Slack takes the worst case at each op, so down a chain of dots it grows much faster than errors do.
        """
        return 0.0 if self.precision_of(tensor.buffer).exact else self._sensitivities.get(tensor, math.inf)

    def _measurable(self) -> list[tuple[Tensor, np.dtype[np.generic]]]:
        """The inexact tensors, less any that is written as a type of another width."""
        typed = ((each, torch_dtype(each.dtype)) for each in set(self.task.call.tensors.values()))
        return [
            (tensor, dtype)
            for tensor, dtype in typed
            if not self.precision_of(tensor.buffer).exact and self.buffers[tensor.buffer].unit in (0, dtype.itemsize)
        ]

    @functools.cached_property
    def _bounds(self) -> dict[Tensor, _Bound]:
        """They cost a few evaluations, so they are worked out only once a result differs."""
        try:
            buffers = execute(self.task, self.programs, keeps_slack=True).buffers
        except (Unbounded, Undecidable):
            return {}
        with np.errstate(all="ignore"):
            return {
                tensor: _Bound(buffers[tensor.buffer].slack_as(dtype), buffers[tensor.buffer].precision.liberty)
                for tensor, dtype in self._measurable()
            }

    @functools.cached_property
    def _sensitivities(self) -> dict[Tensor, float]:
        found: dict[Tensor, float] = {}
        for seed in _NOISE_SEEDS:
            try:
                buffers = execute(self.task, self.programs, keeps_slack=True, noise_seed=seed).buffers
                for tensor, dtype in self._measurable():
                    moved = _moved_by_noise(self.buffers[tensor.buffer].view(dtype), buffers[tensor.buffer])
                    found[tensor] = max(found.get(tensor, 0.0), moved)
            except (Unbounded, Undecidable):
                return {}
        return found


def _moved_by_noise(quiet: Array, noisy: Buffer) -> float:
    """Infinite if an element moved by a large share of itself: a divisor may be near zero, and could come nearer."""
    with np.errstate(all="ignore"):
        moved = distance(noisy.view(quiet.dtype), quiet) + noisy.slack_as(quiet.dtype)
        size = np.abs(quiet.astype(np.float64)) + root_mean_square(quiet)
    return math.inf if (moved > _LARGE_SHARE * size).any() else float(moved.max(initial=0))


def evaluate(task: Task, programs: Sequence[int] | None = None, work: int = WORK) -> Evaluation:
    """Raises Undecidable. Without `programs`, all are run if `work` allows, else a seeded sample with both ends."""
    if not task.call.has_data:
        raise Undecidable(Unmodelled.INPUTS_NOT_KEPT)
    try:
        first = execute(task, programs, work)
    except Undecidable as error:
        if isinstance(error.doubt, OutOfBounds) and _may_be_a_base(task.call, error.doubt.argument):
            raise Undecidable(Unmodelled.ADDRESS_FROM_MEMORY, error.location) from None
        if isinstance(error.doubt, OutOfBounds) and not _strays_with_other_junk(task, programs, work, error):
            raise Undecidable(Undefined.VALUE, error.location) from None
        raise
    evaluation = Evaluation(task, first.buffers, first.programs, first.steering, first.false_hint, first.used_junk)
    if first.used_junk:
        try:
            second = execute(task, first.programs, junk=OTHER_JUNK)
        except Undecidable as error:
            if isinstance(error.doubt, OutOfBounds):  # It did not stray with the first junk.
                raise Undecidable(Undefined.VALUE, error.location) from None
            raise
        if not all(_same_but_for_rounding(evaluation, second.buffers, each) for each in task.call.tensors.values()):
            raise Undecidable(Undefined.VALUE)
    return evaluation


def _may_be_a_base(call: Call, argument: str) -> bool:
    return argument in call.tensors and call.buffers[call.tensors[argument].buffer].may_be_a_base


def _same_but_for_rounding(first: Evaluation, second: Sequence[Buffer], tensor: Tensor) -> bool:
    """Elements in an unspecified order may still be added up."""
    ours, theirs = first.buffers[tensor.buffer], second[tensor.buffer]
    if np.array_equal(ours.data, theirs.data):
        return True
    dtype, slack = torch_dtype(tensor.dtype), first.slack_of(tensor)
    return not beyond(theirs.view(dtype), ours.view(dtype), np.where(np.isinf(slack), 0, slack)).any()


def _strays_with_other_junk(task: Task, programs: Sequence[int] | None, work: int, stray: Undecidable) -> bool:
    """An address or a mask that comes from an undefined value does not show that a GPU makes the access."""
    try:
        execute(task, programs, work, junk=OTHER_JUNK)
    except Undecidable as error:
        return isinstance(error.doubt, OutOfBounds) and error.location == stray.location
    return False
