"""What a GPU would say to a kernel that compiles and fits: whether its calls can be launched."""

from __future__ import annotations

import dataclasses
import math

from passlab.model.compiled import Binary
from passlab.model.launch import Call
from passlab.model.outcome import Result
from passlab.model.problems import (
    GridTooLarge,
    HostPointer,
    NoAllocator,
    Refusal,
    TooManyToCooperate,
)
from passlab.model.status import Status
from passlab.model.target import (
    Target,
    grid_limits,
    threads_per_multiprocessor,
)

# Bounds for every card. A smaller cooperative grid may still be too large, which only the GPU can tell.
_MOST_MULTIPROCESSORS, _MOST_BLOCKS = 256, 32


def unless_refused(result: Result) -> Result:
    """One refused call rejects the cell, since on a GPU the script stops there."""
    if result.status is not Status.OK or not result.binary or not result.cell.launch:
        return result
    for call in result.cell.launch.calls:
        if refusal := _refusal(result.binary, call, result.cell.arch):
            return dataclasses.replace(
                result, status=Status.REJECTED, message=refusal, location=call.location, binary=None
            )
    return result


def _refusal(binary: Binary, call: Call, arch: Target) -> Refusal | None:
    if binary.scratch and not call.has_allocator:
        return NoAllocator()
    if call.on_host:
        return HostPointer(call.on_host[0])
    if call.after or min(call.grid) <= 0:  # The grid may be made up; or nothing is launched.
        return None
    for axis, (programs, side, limit) in enumerate(zip(call.grid, binary.cluster, grid_limits(arch, binary.threads))):
        if programs * side > limit:
            return GridTooLarge(axis, programs * side, limit)
    resident = _MOST_MULTIPROCESSORS * min(_MOST_BLOCKS, threads_per_multiprocessor(arch) // binary.threads)
    if binary.cooperative and (blocks := math.prod(call.grid) * math.prod(binary.cluster)) > resident:
        return TooManyToCooperate(blocks)
    return None
