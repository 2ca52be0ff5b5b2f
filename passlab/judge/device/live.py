"""Runs the script itself on the GPU, once for each set of options, so that its own checks can judge."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field

from passlab.model.capture import Capture, Stop
from passlab.model.cell import Cell, CellKey
from passlab.model.codec import decode
from passlab.model.jobs import CaptureJob, Script
from passlab.model.launch import Call, Launch
from passlab.model.outcome import Result, Status
from passlab.model.wire import Message
from passlab.session.axes import Axes
from passlab.session.session import Session, device_for, follow, shown
from passlab.toolchain.process import Ended

KEEP_BYTES = 2 << 30  # Calls with more memory than this are run, but not kept for comparison.


@dataclass
class ScriptRun:
    ran: list[CellKey] = field(default_factory=list)  # In the order of their first call.
    # The arguments that the script checks: by the check that failed if one did, else by any.
    checked: dict[CellKey, set[str]] = field(default_factory=dict)
    failed_check: Stop | None = None
    fault: tuple[CellKey, str, Call] | None = None
    problem: str | None = None  # Why it did not reach its end, if for neither of those.
    more_configs: bool = False

    @property
    def passed(self) -> bool:
        return not (self.failed_check or self.fault or self.problem)


class _Over(Exception):
    pass


def run_script(
    session: Session,
    axes: Axes,
    results: dict[CellKey, Result],
    judge: Callable[[Session, Cell], Result],
) -> list[ScriptRun]:
    """Gives `results` the real calls of each launch, and a row for any launch that only a real run reaches."""
    runs = []
    has_checks = bool(session.capture.checks)
    for variant in axes.variants():
        for pick in itertools.count():
            runs.append(_LiveRun(session, variant, results, judge).run(pick))
            if not (runs[-1].more_configs and has_checks):
                break
    return runs


class _LiveRun:
    def __init__(
        self,
        dry: Session,
        variant: tuple[int | None, int | None],
        results: dict[CellKey, Result],
        judge: Callable[[Session, Cell], Result],
    ) -> None:
        self.dry = self.live = dry
        self.variant, self.results, self.judge = variant, results, judge
        self.cells = {launch.key: dry.cell(launch, *variant).key for launch in dry.capture.launches}
        self.outcome = ScriptRun()

    def run(self, pick: int) -> ScriptRun:
        dry, limits = self.dry, self.dry.lab.limits
        assert isinstance(dry.subject, Script)
        job = CaptureJob(
            dry.subject,
            device_for(dry.lab, dry.arch),
            KEEP_BYTES,
            live=True,
            pick=pick,
            hang_seconds=limits.compile_seconds,
        )
        with dry.host.process.fork("capture", job=job) as process:
            self.live = dataclasses.replace(dry, server=process)
            try:
                self.conclude(follow(self.live, self.answer, limits.script_seconds + limits.compile_seconds))
            except Ended as ended:
                self.outcome.problem = f"the script ended with {ended.how} on the GPU"
            except _Over:
                pass
        return self.outcome

    def note(self, launch: Launch) -> Cell:
        """The launch as the real run makes it, with real inputs, takes the place of the one captured without."""
        cell = self.live.cell(launch, *self.variant)
        self.cells[launch.key] = cell.key
        if cell.key in self.results and launch.calls:
            self.results[cell.key] = dataclasses.replace(self.results[cell.key], cell=cell)
        return cell

    def answer(self, event: Message) -> Message | None:
        if "build" in event:
            cell = self.note(decode(Launch, event["build"]))
            if cell.key not in self.results:
                self.results[cell.key] = self.judge(self.live, cell)
            result = self.results[cell.key]
            binary = result.binary if result.status is Status.OK else None
            stages = {"ttir": binary.ttir, "ptx": binary.ptx, "cubin": binary.cubin} if binary else {}
            return {"binary": binary, "stages": stages}
        if "launch" in event:
            self.note(decode(Launch, event["launch"]))
        elif "ran" in event:
            self.outcome.ran.append(self.cells[event["ran"]])
        elif "more_configs" in event:
            self.outcome.more_configs = True
        elif "fault" in event and not event["refused"]:
            self.outcome.fault = (self.cells[event["key"]], event["fault"], decode(Call, event["call"]))
            raise _Over
        else:
            self.outcome.problem = event.get("gave_up") or f"CUDA refused a launch: {event['fault']}"
            raise _Over
        return None

    def conclude(self, capture: Capture) -> None:
        stop, checks = capture.stop, self.dry.capture.checks
        if stop and not self.is_check(stop):
            self.outcome.problem = f"the script stopped{shown(stop.location)}: {stop.message.splitlines()[0]}"
            return
        if stop:
            self.outcome.failed_check = stop
            place = stop.location and f"{stop.location.file}:{stop.location.line}"
            origins = checks.get(place or "") or checks.get("", ())
        else:
            origins = tuple(origin for place, read in checks.items() if place for origin in read)
        for key, _, name in (origin.partition(":") for origin in origins):
            if key in self.cells:
                self.outcome.checked.setdefault(self.cells[key], set()).add(name)

    def is_check(self, stop: Stop) -> bool:
        """An error that also came with no GPU, before any output was read, is about something else."""
        dry = self.dry.capture
        if not (stop.deliberate and self.outcome.ran and dry.checks):
            return False
        if dry.stop is None or dry.stop.location == stop.location:
            return dry.stop is None or dry.stop.by_check
        return stop.message.startswith("AssertionError")
