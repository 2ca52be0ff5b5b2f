"""Runs the script itself on the GPU, once for each set of options, so that its own checks can judge."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from passlab.judge.compiling import Compiler
from passlab.judge.options import JudgeOptions
from passlab.model.capture import Capture, Gap, Stop
from passlab.model.cell import Cell, CellKey
from passlab.model.jobs import CaptureJob
from passlab.model.launch import Call, Launch
from passlab.model.messages import Built, GaveUp, LaunchFaulted, Launching, LaunchRan, Message, MoreConfigs, NeedsBinary
from passlab.model.obstacles import Fault, Obstacle, WorkerEnded
from passlab.model.outcome import Result
from passlab.model.status import Status
from passlab.model.wire import expect
from passlab.session.clock import ScriptClock
from passlab.session.script import device_for, follow
from passlab.session.session import Session, Variant
from passlab.toolchain.process import Ended

_KEEP_BYTES = 2 << 30  # Calls with more memory than this are run, but not kept for comparison.


@dataclass(frozen=True)
class ScriptFault:
    cell: CellKey
    call: Call
    fault: Fault


@dataclass
class ScriptRun:
    ran: list[CellKey] = field(default_factory=list)  # In the order of their first call.
    # The arguments that the script checks: by the check that failed if one did, else by any.
    checked: dict[CellKey, set[str]] = field(default_factory=dict)
    failed_check: Stop | None = None
    fault: ScriptFault | None = None
    cut_short: Stop | Obstacle | None = None  # Why it did not reach its end, if for neither of those.
    more_configs: bool = False
    gaps: tuple[Gap, ...] = ()

    @property
    def passed(self) -> bool:
        return not (self.failed_check or self.fault or self.cut_short)

    def note_end(self, stop: Stop | None, dry: Capture, cells: Mapping[str, CellKey]) -> None:
        """Only the `dry` run, with no GPU, can see what each check reads. `cells` are by the key of their launch."""
        if stop and not self._is_check(stop, dry):
            self.cut_short = stop
            return
        self.failed_check, origins = stop, dry.checked_origins
        if stop:
            place = f"{stop.location.file}:{stop.location.line}" if stop.location else ""
            origins = dry.checks.get(place) or dry.checks.get("", ())
        for launch, _, argument in (origin.partition(":") for origin in origins):
            if launch in cells:
                self.checked.setdefault(cells[launch], set()).add(argument)

    def _is_check(self, stop: Stop, dry: Capture) -> bool:
        """An error that also came with no GPU, before any output was read, is about something else."""
        if not (stop.deliberate and self.ran and dry.checks):
            return False
        if dry.stop is None:  # Only true results bring it about.
            return True
        if dry.stop.location == stop.location:
            return dry.stop.by_check
        return stop.exception == "AssertionError"  # The dry run stopped elsewhere, and says nothing of this line.


def run_script(
    session: Session, variants: Sequence[Variant], results: dict[CellKey, Result], options: JudgeOptions
) -> list[ScriptRun]:
    """Gives `results` the real calls of each launch, and a row for any launch that only a real run reaches."""
    runs = []
    has_checks = bool(session.capture.checks)
    for variant in variants:
        for pick in itertools.count():
            runs.append(_LiveRun(session, variant, results, options).run(pick))
            if not (runs[-1].more_configs and has_checks):
                break
    return runs


class _Over(Exception):
    """The script cannot go on."""


class _LiveRun:
    def __init__(self, dry: Session, variant: Variant, results: dict[CellKey, Result], options: JudgeOptions) -> None:
        self.dry = self.live = dry
        self.variant, self.results, self.options = variant, results, options
        self.cells = {launch.key: dry.cell(launch, *variant).key for launch in dry.capture.launches}
        self.outcome = ScriptRun()

    def run(self, pick: int) -> ScriptRun:
        dry, limits = self.dry, self.dry.lab.limits
        device = device_for(dry.lab, dry.arch)
        job = CaptureJob(
            dry.subject.script, device, _KEEP_BYTES, live=True, pick=pick, hang_seconds=limits.compile_seconds
        )
        with dry.host.process.fork(job) as process:
            self.live = dataclasses.replace(dry, server=process)
            try:
                clock = ScriptClock(limits.script_seconds + limits.compile_seconds)
                capture = follow(self.live, self.answer, clock, on_gpu=True)
                self.outcome.gaps = capture.gaps
                self.outcome.note_end(capture.stop, dry.capture, self.cells)
            except Ended as ended:
                self.outcome.cut_short = WorkerEnded(ended.how)
            except _Over:
                pass
        return self.outcome

    def answer(self, event: Message) -> Message | None:
        match event:
            case NeedsBinary(launch):
                return self.build(self.note(launch))
            case Launching(launch):
                self.note(launch)
            case LaunchRan(key):
                self.outcome.ran.append(self.cells[key])
            case MoreConfigs():
                self.outcome.more_configs = True
            case LaunchFaulted(key, call, fault):
                self.outcome.fault = ScriptFault(self.cells[key], call, fault)
                raise _Over
            case _:
                self.outcome.cut_short = expect(GaveUp, event).obstacle
                raise _Over
        return None

    def note(self, launch: Launch) -> Cell:
        """The launch as the real run makes it, with real inputs, takes the place of the one captured without."""
        cell = self.live.cell(launch, *self.variant)
        self.cells[launch.key] = cell.key
        if cell.key in self.results and launch.calls:
            self.results[cell.key] = dataclasses.replace(self.results[cell.key], cell=cell)
        return cell

    def build(self, cell: Cell) -> Built:
        if cell.key not in self.results:
            self.results[cell.key] = Compiler(self.live, self.options).compile(cell)
        result = self.results[cell.key]
        if result.status is not Status.OK or (binary := result.binary) is None:
            return Built(None, {})
        stages = {"ttir": binary.ttir, "ptx": binary.ptx, "cubin": binary.cubin}
        return Built(binary, {stage: blob for stage, blob in stages.items() if blob})
