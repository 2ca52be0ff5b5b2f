"""Whether the promises that a kernel makes about a tensor hold: `max_contiguous`, `max_constancy` and `multiple_of`.

A false one often does no harm, as at the ragged edge of a tile. So it stops nothing here. But where the compiled
kernel is wrong, it may be the cause.
"""

from __future__ import annotations

import re

import numpy as np

from passlab.ir.tree import Op
from passlab.ir.types import bit_width, shaped
from passlab.reference.numbers import Array

HINTS = ("tt.contiguity", "tt.constancy", "tt.divisibility")


def breaks_a_hint(op: Op, values: Array) -> bool:
    """`values` are its result, with the programs as the first axis."""
    result = shaped(op.results[0].type)
    if not result.shape or values.dtype.kind != "i" or values.ndim != len(result.shape) + 1:
        return False
    pointee = re.match(r"!tt\.ptr<(\w+)", result.element)
    step = max(bit_width(pointee[1]) // 8, 1) if pointee else 1
    whole = np.broadcast_to(values, (len(values), *result.shape)).astype(np.int64)
    lines = [np.moveaxis(whole, axis, -1) for axis in range(1, whole.ndim)]
    contiguous, constant, multiples = (_sizes(op, name, len(lines)) for name in HINTS)
    if any(_breaks_its_runs(line, size, step) for line, size in zip(lines, contiguous)):
        return True
    if any(_breaks_its_runs(line, size, 0) for line, size in zip(lines, constant)):
        return True
    # People give a multiple for every axis, and mean the one along which the values run.
    promised = [(line, multiple) for line, multiple in zip(lines, multiples) if multiple > 1]
    return bool(promised) and all(_starts_off_a_multiple(line, multiple, step) for line, multiple in promised)


def _sizes(op: Op, name: str, axes: int) -> list[int]:
    stated = [int(each) for each in re.findall(r"\d+", op.get(name).partition(":")[0])] if op.has(name) else []
    return stated if len(stated) == axes else (stated or [1])[:1] * axes


def _breaks_its_runs(line: Array, size: int, step: int) -> bool:
    is_within_a_run = np.arange(1, line.shape[-1]) % max(size, 1) != 0
    return bool(((np.diff(line) != step) & is_within_a_run).any())


def _starts_off_a_multiple(line: Array, multiple: int, step: int) -> bool:
    starts_a_run = np.diff(line, prepend=line[..., :1]) != step
    return bool((starts_a_run & (line % multiple != 0)).any())
