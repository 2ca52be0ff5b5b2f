"""One run of the compiler, in a fork of its own."""

from __future__ import annotations

import contextlib
import dataclasses
import errno
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from passlab.model.compiled import Binary, Diagnosis, Snapshot, Step
from passlab.model.errors import DiskFull
from passlab.model.findings import Expression
from passlab.model.jobs import ASSEMBLY_STAGES, CompileJob
from passlab.model.messages import Finished, FrontEndSaw, Made, MayLower, Raised, StepBegun, Traced, YesOrNo
from passlab.model.problems import StillCompiling
from passlab.model.program import Fact
from passlab.model.transcript import Printed
from passlab.model.wire import expect
from passlab.toolchain.compiler_output import Cause, ptx_location, read_cause
from passlab.toolchain.lab import Lab
from passlab.toolchain.process import Ended, Process

_LEAST_FREE_BYTES = 1 << 20


@dataclass
class Attempt:
    steps: list[Step] = field(default_factory=list)  # Those begun; a failure belongs to the last.
    made: dict[str, str] = field(default_factory=dict)  # Blob names by stage.
    input: str | None = None  # The blob of the IR that entered the step that the job asked about.
    trace: list[Snapshot] = field(default_factory=list)
    facts: dict[str, Fact] = field(default_factory=dict)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    expressions: tuple[Expression, ...] = ()
    binary: Binary | None = None
    ending: str | None = None  # None where it did all that was asked.
    cause: Cause | None = None
    raised: Raised | None = None
    log: str = ""  # The failing step's standard error; with no failure, the code generator's.
    printed: Printed = Printed()  # By all steps. It is read only for a transcript.

    @property
    def step(self) -> Step:
        return self.steps[-1]

    @property
    def exception(self) -> str:
        return self.raised.text if self.raised else ""


def attempt(
    lab: Lab,
    server: Process,
    job: CompileJob,
    seconds: float | None = None,
    should_lower: Callable[[str], bool] | None = None,
    own_slot: bool = True,
    in_place: bool = False,
) -> Attempt:
    """`server` holds the release, and the launch if the job names one. `should_lower` is asked about the TTGIR.

    With `in_place` the server itself compiles, and after a failure it is of no more use.
    """
    job = dataclasses.replace(job, memory_bytes=lab.limits.memory_bytes, share=should_lower is not None)
    with lab.slots if own_slot else contextlib.nullcontext(), _start(server, job, in_place) as process:
        result = follow_compile(lab, process, seconds or lab.limits.compile_seconds, should_lower)
        if lab.transcript and not in_place:
            result.printed = printed_by(process, result)
    return result


def _start(server: Process, job: CompileJob, in_place: bool) -> contextlib.AbstractContextManager[Process]:
    if not in_place:
        return server.fork(job)
    server.send(job)
    return contextlib.nullcontext(server)


def follow_compile(
    lab: Lab, process: Process, seconds: float, should_lower: Callable[[str], bool] | None = None
) -> Attempt:
    """Listens to a process that has been given a job, until that ends in one way or another."""
    result, deadline, log_start = Attempt(), time.monotonic() + seconds, 0
    generating_from: int | None = None
    try:
        while True:
            match event := process.receive(deadline):
                case StepBegun():
                    result.steps.append(event.step)
                    result.input, log_start = event.input or result.input, event.log_at
                    if event.step.stage in ASSEMBLY_STAGES and generating_from is None:
                        generating_from = event.log_at
                case Made():
                    result.made[event.stage] = event.blob
                case Traced():
                    result.trace.append(Snapshot(result.step if result.steps else Step("parse", 0), event.blob))
                case FrontEndSaw():
                    result.facts, result.expressions = event.facts, event.expressions
                case Diagnosis():
                    result.diagnoses.append(event)
                case MayLower() if should_lower:
                    process.send(YesOrNo(should_lower(event.key)))
                case Raised():
                    result.ending, result.raised = "exception", event
                    break
                case _:
                    result.binary = expect(Finished, event).binary
                    result.log = "" if generating_from is None else process.log(generating_from)
                    return result
    except Ended as ended:
        result.ending = ended.how
    result.steps = result.steps or [Step("frontend", 0)]
    result.log = process.log(log_start)
    _require_disk_space(lab, result.log + result.exception)
    result.cause = _cause(lab, result, seconds)
    return result


def _require_disk_space(lab: Lab, printed: str) -> None:
    """On a full disk the compiler's files are cut short, and it fails in any number of ways."""
    said_so = any(os.strerror(code) in printed for code in (errno.ENOSPC, errno.EDQUOT))
    if said_so or shutil.disk_usage(lab.scratch).free < _LEAST_FREE_BYTES:
        raise DiskFull(f"cannot write to {lab.scratch.parent}")


def printed_by(process: Process, result: Attempt) -> Printed:
    printed = process.printed()
    return dataclasses.replace(printed, stderr=printed.stderr + result.raised.traceback) if result.raised else printed


def _cause(lab: Lab, failed: Attempt, seconds: float) -> Cause:
    cause = read_cause(failed.log, failed.ending or "", failed.exception)
    location = failed.raised.location if failed.raised else None
    if failed.step.stage == "cubin":
        location = ptx_location(lab.blobs.text(failed.made["ptx"]), failed.exception)
    problem = StillCompiling(seconds) if failed.ending == "timeout" else cause.problem
    return dataclasses.replace(cause, problem=problem, location=cause.location or location)
