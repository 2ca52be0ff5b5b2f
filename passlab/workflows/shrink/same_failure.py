"""The test that keeps a reduction on its bug: the same kind of failure, in the same step, with the same message."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from passlab.judge.compiling import classify
from passlab.model.jobs import CompileJob
from passlab.model.outcome import Result
from passlab.model.status import Status
from passlab.toolchain.attempt import Attempt, attempt
from passlab.toolchain.lab import Lab
from passlab.toolchain.process import Process

# A slow compile is shrunk against a shorter limit, or every step would cost the whole one. The margin keeps the
# result from landing just at the limit, where it would time out only now and then.
_PROBE_SECONDS, _MARGIN = 10.0, 1.5


@dataclass(frozen=True)
class SameFailure:
    lab: Lab
    failure: Result
    seconds: float | None = None  # For time-outs: how long a candidate must last.

    @classmethod
    def for_search(cls, lab: Lab, failure: Result) -> SameFailure:
        slow = failure.status is Status.TIMEOUT
        return cls(lab, failure, _MARGIN * min(lab.limits.compile_seconds, _PROBE_SECONDS) if slow else None)

    def check(self, server: Process, job: CompileJob) -> Attempt | None:
        """The failed attempt, if `job` fails in this way. Compiling stops once the guilty pass is behind it."""
        failure, step = self.failure, self.failure.step
        if step and job.launch and failure.status is Status.COMPILER_FAILURE:
            job = dataclasses.replace(job, last_step=step.index)
        tried = attempt(self.lab, server, job, self.seconds)
        result = classify(failure.cell, tried)
        if result.signature != failure.signature:
            return None
        if failure.status is Status.TIMEOUT:  # Where the clock stops varies, but it must be past the front end.
            return tried if tried.step.stage not in ("frontend", "parse") or tried.step == step else None
        return tried if not step or tried.step.stage == step.stage else None
