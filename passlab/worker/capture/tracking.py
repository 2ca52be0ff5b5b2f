"""Carries provenance through torch's operations, and notices those that hand a value to Python."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import torch

from passlab.worker.capture import flags, marks
from passlab.worker.capture.checks import Checks
from passlab.worker.capture.comparing import compared
from passlab.worker.capture.fillings import OVERWRITING, takes_only_a_shape
from passlab.worker.capture.provenance import NOT_COMPUTED, Provenance

_OVERWRITING = OVERWRITING | {"normal_", "uniform_", "random_", "bernoulli_"}
_MOVING = {"_to_copy", "clone", "copy_", "index", "index_select", "cat", "stack", "_unsafe_view", "masked_select"}
_COMPARING = {"sub", "rsub", "eq", "ne", "mse_loss"}


def track(checks: Checks, func: Any, args: Any, inputs: list[Any], result: Any, skipped: bool) -> None:
    """Called once an operation has its result. `inputs` are all the tensors that it was given."""
    name = func.overloadpacket.__name__
    overwrites = name in _OVERWRITING and marks.is_whole(args[0])
    if overwrites or takes_only_a_shape(name):
        inputs = inputs[1:]
    source = marks.provenance(inputs)
    if source and (revealed := _revealed(name, func, inputs)):
        checks.note_read(revealed)
    if skipped:
        source |= NOT_COMPUTED
    if source and name in _COMPARING:
        source = compared(args[0], args[1], source)
    elif source and name not in _MOVING:
        source = dataclasses.replace(source, reworked=True)
    for output in marks.tensors_in(result) if source or overwrites else ():
        (marks.set_provenance if overwrites else marks.add_provenance)(output, source)
    if source and name.startswith("_foreach") and name.endswith("_"):  # These return nothing.
        for changed in marks.tensors_in(args[0]):
            marks.add_provenance(changed, source)


def across_ranks(func: Any, args: Any, communicate: Callable[[], Any]) -> Any:
    """By a collective's end every rank has said whether it sends made-up values. A `recv` cannot wait for that."""
    name, source = func.overloadpacket.__name__, marks.provenance(marks.tensors_in(args))
    if source.made_up:
        flags.SENT.set()
    result = communicate()
    if name in ("send", "barrier", "monitored_barrier_"):
        return result
    if not name.startswith("recv"):
        (result[-1] if isinstance(result, tuple) else result).wait()
    if name.startswith("recv") or flags.SENT:
        source |= NOT_COMPUTED
    for output in marks.tensors_in(args[0]):
        if "reduce_" not in name or "scatter" in name:
            marks.set_holes(output, None)
        marks.add_provenance(output, dataclasses.replace(source, reworked=True))
    return result


def _revealed(name: str, func: Any, inputs: list[Any]) -> Provenance:
    """The provenance of the values that become a Python number, or the shape of the result."""
    if name == "index":
        return marks.provenance(index for index in inputs[1:] if index.dtype in (torch.bool, torch.uint8))
    if name == "masked_select":
        return marks.provenance(inputs[1:])
    if name == "_local_scalar_dense" or torch.Tag.dynamic_output_shape in func.tags:
        return marks.provenance(inputs)
    return Provenance()
