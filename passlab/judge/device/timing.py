"""Times the two sides of a pair on a GPU, in turns."""

from __future__ import annotations

import dataclasses
import math
import statistics

from passlab.judge.device.runner import Runner
from passlab.model.comparison import Pair, Timing
from passlab.model.files import Blobs
from passlab.model.jobs import ReplayJob
from passlab.model.launch import Call
from passlab.model.outcome import Result
from passlab.model.status import Status
from passlab.model.target import route
from passlab.reference.traits import read_traits

ROUNDS, LAUNCHES = 3, 15


def with_times(pair: Pair, runner: Runner, blobs: Blobs, hang_seconds: float) -> Pair:
    """Of the largest call. Both sides must have been given the same, and must run."""
    sides = pair.before, pair.after
    if not all(_can_be_timed(side, runner, blobs) for side in sides):
        return pair
    old, new = (max(side.cell.launch.calls, key=_size) for side in sides if side.cell.launch)
    if [buffer.size for buffer in old.buffers] != [buffer.size for buffer in new.buffers]:
        return pair
    on_zeros = not all(call.has_data and not any(each.is_made_up for each in call.buffers) for call in (old, new))
    calls = [_on_zeros(call) if on_zeros else call for call in (old, new)]
    rounds: tuple[list[tuple[float, ...]], ...] = [], []
    for _ in range(ROUNDS):
        for side, call, times in zip(sides, calls, rounds):
            assert side.binary and side.cell.launch
            job = ReplayJob(
                side.binary, side.cell.arch, side.cell.launch.parameters, call, LAUNCHES, hang_seconds, timed=True
            )
            times.append(runner.run(job).microseconds)
            if not times[-1]:
                return pair
    return dataclasses.replace(pair, times=tuple(_timing(times, on_zeros) for times in rounds))


def _can_be_timed(side: Result, runner: Runner, blobs: Blobs) -> bool:
    launch, binary = side.cell.launch, side.binary
    if not (
        side.status is Status.OK and launch and launch.calls and binary and route(side.cell.arch, runner.device.arch)
    ):
        return False
    return not read_traits(blobs.text(binary.ttir) if binary.ttir else "").follows_addresses


def _size(call: Call) -> tuple[int, int]:
    return sum(buffer.size for buffer in call.buffers), math.prod(call.grid)


def _on_zeros(call: Call) -> Call:
    return dataclasses.replace(call, buffers=tuple(dataclasses.replace(each, blob=None) for each in call.buffers))


def _timing(rounds: list[tuple[float, ...]], on_zeros: bool) -> Timing:
    launches = [each for times in rounds for each in times]
    return Timing(statistics.median(launches), tuple(map(statistics.median, rounds)), on_zeros)
