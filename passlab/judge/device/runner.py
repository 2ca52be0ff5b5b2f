"""The seam between the judge and whatever runs a binary."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from passlab.model.cell import CellKey
from passlab.model.codec import digest
from passlab.model.jobs import Replayed, ReplayJob
from passlab.model.launch import Call
from passlab.model.obstacles import BadAccess, Obstacle
from passlab.model.outcome import Result
from passlab.model.status import Depth
from passlab.model.target import Device
from passlab.toolchain.lab import Lab

_REPEATS = 3


class Runner(Protocol):
    """A device. It reports what happened, and judges nothing. It may be called from several threads."""

    @property
    def device(self) -> Device: ...

    @property
    def checks_through(self) -> Depth:
        """The last stage that its runs depend on: the binary, for a GPU."""

    @property
    def runs_scripts(self) -> bool:
        """Whether a whole script can run on it, with torch's own kernels."""

    def run(self, job: ReplayJob) -> Replayed:
        """Runs the call `job.repeats` times, each from a fresh copy of its buffers. A fault must harm no later job."""

    def locate_fault(self, job: ReplayJob) -> BadAccess | None:
        """The access behind the fault of a job, if it can tell."""


@dataclass
class WhatRan:
    executed: set[CellKey] = field(default_factory=set)
    obstacles: dict[CellKey, Obstacle] = field(default_factory=dict)  # What kept a cell, or one of its calls, from it.


class Replayer:
    """Makes the jobs for a runner, and has each run once."""

    def __init__(self, lab: Lab, runner: Runner) -> None:
        self.lab, self.runner = lab, runner
        self._seen: dict[str, Replayed] = {}

    def run(self, result: Result, call: Call, repeats: int = _REPEATS) -> Replayed:
        job = self._job(result, call, repeats)
        key = digest(job)
        if key not in self._seen:
            self._seen[key] = self.runner.run(job)
        return self._seen[key]

    def locate_fault(self, result: Result, call: Call) -> BadAccess | None:
        return self.runner.locate_fault(self._job(result, call, repeats=1)) if result.binary and call.has_data else None

    def _job(self, result: Result, call: Call, repeats: int) -> ReplayJob:
        assert result.binary and result.cell.launch
        seconds = self.lab.limits.hang_seconds
        return ReplayJob(result.binary, result.cell.arch, result.cell.launch.parameters, call, repeats, seconds)
