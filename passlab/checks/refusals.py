"""Calls that a GPU would refuse. Their faults are still findings, but nothing is proved of them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator

from passlab.checks.analysis import Analysis
from passlab.checks.kernel import Invocation
from passlab.model.problems import GridTooLarge, HostPointer, NoAllocator
from passlab.model.questions import OpenQuestion, WhyOpen
from passlab.model.target import Target, grid_limits


def unless_refused(analysis: Analysis, invocation: Invocation, arch: Target) -> Analysis:
    kernel, place = invocation.launch.kernel, invocation.call.location
    refusals = [OpenQuestion("int32-overflow", kernel, place, "", why) for why in _refusals(invocation, arch)]
    if not refusals:
        return analysis
    accesses = [(spot, "undecided" if state == "safe" else state) for spot, state in analysis.accesses]
    return dataclasses.replace(analysis, undecided=[*refusals, *analysis.undecided], accesses=accesses)


def _refusals(invocation: Invocation, arch: Target) -> Iterator[WhyOpen]:
    call = invocation.call
    yield from map(HostPointer, call.on_host[:1])
    if call.after or math.prod(call.grid) <= 0:  # The grid may be made up; or nothing is launched.
        return
    for axis, (programs, limit) in enumerate(
        zip(call.grid, grid_limits(arch, arch.warp_size * invocation.launch.num_warps))
    ):
        if programs > limit:
            yield GridTooLarge(axis, programs, limit)
    makes_descriptors = (op.name == "tt.make_tensor_descriptor" for op in invocation.ttir.module.walk())
    if not call.has_allocator and arch.is_since(90) and any(makes_descriptors):
        yield NoAllocator()
