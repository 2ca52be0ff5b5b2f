"""One run of the compiler, in a fork of its own."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from passlab.model.codec import decode
from passlab.model.compiled import Binary, Diagnosis, Step
from passlab.model.findings import Expression
from passlab.model.jobs import CompileJob
from passlab.model.launch import Location
from passlab.model.program import Fact
from passlab.model.wire import Message
from passlab.toolchain import signature
from passlab.toolchain.lab import Lab
from passlab.toolchain.process import Ended, Process


@dataclass
class Attempt:
    steps: list[Step] = field(default_factory=list)  # Those begun; a failure belongs to the last.
    made: dict[str, str] = field(default_factory=dict)  # Blob names by stage.
    input: str | None = None  # The blob of the IR that entered the step that the job asked about.
    facts: dict[str, Fact] = field(default_factory=dict)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    expressions: tuple[Expression, ...] = ()
    binary: Binary | None = None
    ending: str | None = None  # None where it did all that was asked.
    cause: signature.Cause | None = None
    exception: str = ""
    log: str = ""
    valid_input: bool = True
    seconds: float = 0.0

    @property
    def step(self) -> Step:
        return self.steps[-1]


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
    result = Attempt()
    with lab.slots if own_slot else contextlib.nullcontext(), _start(server, job, in_place) as process:
        started = time.monotonic()
        deadline = started + (seconds or lab.limits.compile_seconds)
        log_start, location = 0, None
        try:
            while "done" not in (event := process.receive(deadline)) and "error" not in event:
                log_start = event.get("log_at", log_start)
                _note(result, event)
                if "share" in event and should_lower:
                    process.send({"go": should_lower(event["share"])})
            result.binary = event.get("done") and decode(Binary, event["done"])
            if "error" in event:
                result.ending, result.exception = "exception", event["error"]["text"]
                result.valid_input = event["valid_input"]
                location = event["error"]["location"] and decode(Location, event["error"]["location"])
        except Ended as ended:
            result.ending = ended.how
        result.seconds = time.monotonic() - started
        if result.ending:
            result.steps = result.steps or [Step("frontend", 0)]
            result.log = process.log(log_start)
            result.cause = _cause(lab, result, location)
    return result


def _start(server: Process, job: CompileJob, in_place: bool) -> contextlib.AbstractContextManager[Process]:
    if not in_place:
        return server.fork("compile", job=job)
    server.send({"do": "compile", "job": job})
    return contextlib.nullcontext(server)


def _note(result: Attempt, event: Message) -> None:
    if "step" in event:
        result.steps.append(decode(Step, event["step"]))
        result.input = event["input"] or result.input
    elif "diagnosis" in event:
        result.diagnoses.append(decode(Diagnosis, event["diagnosis"]))
    elif "expressions" in event:
        result.expressions = decode(tuple[Expression, ...], event["expressions"])
    elif "facts" in event:
        result.facts = decode(dict[str, Fact], event["facts"])
    elif "made" in event:
        result.made[event["made"]] = event["blob"]


def _cause(lab: Lab, result: Attempt, location: Location | None) -> signature.Cause:
    cause = signature.read_cause(result.log, result.ending or "", result.exception)
    if result.step.stage == "cubin":
        location = signature.ptx_location(lab.blobs.text(result.made["ptx"]), result.exception)
    return dataclasses.replace(cause, location=cause.location or location)
