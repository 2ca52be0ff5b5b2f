"""`passlab repro`: capture the script for each release and architecture, compile every cell, run what can run."""

from __future__ import annotations

import dataclasses
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from passlab.checks.autotune import key_finding
from passlab.judge.compiling import Judge
from passlab.model.capture import Stop
from passlab.model.cell import Cell, CellKey
from passlab.model.errors import PasslabError
from passlab.model.jobs import Script
from passlab.model.launch import is_computed
from passlab.model.outcome import Result, Status, Sweep
from passlab.model.target import Target, route
from passlab.session.axes import Axes, archs_of, fetch_all
from passlab.session.session import Session, open_session, shown
from passlab.session.subject import Subject
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import Toolchain

if TYPE_CHECKING:
    from passlab.judge.device.live import ScriptRun


@dataclasses.dataclass(frozen=True)
class Choices:
    save_to: Path | None = None
    keep_inputs: bool = False
    use_gpu: bool = True
    explain: bool = True
    verify: bool = False


@dataclasses.dataclass
class Findings:
    """What a sweep, or a part of one, has come to so far."""

    results: dict[CellKey, Result] = dataclasses.field(default_factory=dict)
    order: dict[CellKey, int] = dataclasses.field(default_factory=dict)
    notes: dict[str, None] = dataclasses.field(default_factory=dict)
    stops: dict[Stop, set[str]] = dataclasses.field(default_factory=dict)
    known_archs: set[Target] = dataclasses.field(default_factory=set)

    def add(self, other: Findings) -> None:
        self.results |= other.results
        self.order |= other.order
        self.notes |= other.notes
        self.known_archs |= other.known_archs
        for stop, places in other.stops.items():
            self.stops.setdefault(stop, set()).update(places)


def repro(lab: Lab, subject: Subject, axes: Axes, choices: Choices | None = None) -> Sweep:
    sweeper = Sweeper(lab, subject, axes, choices or Choices())
    return finished(sweeper, sweeper.run)


def finished(sweeper: Sweeper, run: Callable[[], None]) -> Sweep:
    """Ctrl-C ends it early, with the results so far."""
    try:
        run()
    except KeyboardInterrupt:
        sweeper.lab.stop()
        return sweeper.sweep(interrupted=True)
    return sweeper.sweep()


class Sweeper:
    """With a `share`, it compiles that slice of the cells for another machine, and runs none."""

    def __init__(
        self, lab: Lab, subject: Subject, axes: Axes, choices: Choices, share: tuple[int, int] | None = None
    ) -> None:
        self.lab, self.subject, self.axes, self.choices, self.share = lab, subject, axes, choices, share or (0, 1)
        self.archs = archs_of(subject, axes)
        self.gpu = lab.gpu() if choices.use_gpu and isinstance(subject, Script) and not share else None
        self.found = Findings()
        self.script_runs: list[ScriptRun] = []
        self.gpu_in_use = threading.Lock()

    def run(self) -> None:
        self.compile_all()
        self.conclude()

    def compile_all(self) -> None:
        toolchains = fetch_all(self.lab, self.axes, self.found.notes)
        self.lab.map(self.sweep_release, toolchains, max(2, self.lab.limits.jobs))

    def conclude(self) -> None:
        if unknown := set(self.archs) - self.found.known_archs:
            raise PasslabError(f"unknown architecture {min(unknown)}: the ptxas of no chosen release knows it")
        if not any(result.cell.launch for result in self.found.results.values()):
            raise PasslabError(self.why_no_launch())
        if self.gpu:
            from passlab.judge.device.runs import judge_on_gpu  # NumPy is needed only from here on.

            judge_on_gpu(self.lab, self.gpu, self.found.results, self.script_runs)

    def sweep_release(self, toolchain: Toolchain) -> None:
        with self.lab.open_host(toolchain, torch=isinstance(self.subject, Script)) as host:
            self.lab.map(lambda arch: self.sweep_arch(host, arch), self.archs)

    def sweep_arch(self, host: Host, arch: Target) -> None:
        nothing = Cell(host.release, arch, None)
        if not host.knows(arch):
            self.found.results[nothing.key] = Result(nothing, Status.REJECTED, f"this release does not know {arch}")
            return
        self.found.known_archs.add(arch)
        self.lab.progress.say(f"capturing on {host.release}, {arch}")
        live = bool(self.gpu and host.torch_has_cuda and route(arch, self.gpu.arch))
        judged = bool(self.choices.verify or self.choices.keep_inputs or self.gpu) and isinstance(self.subject, Script)
        with open_session(self.lab, host, self.subject, arch, self.axes.policy, fill=judged and not live) as session:
            cells = session.cells(self.axes)
            self.found.order.update({cell.key: position for position, cell in enumerate(cells)})
            (ours, shares), count = self.share, len(cells)
            cells = cells[count * ours // shares : count * (ours + 1) // shares]  # Neighbours often share their TTGIR.
            self.compile(session, cells)
            if live and cells:
                self.run_live(session)
            else:
                self.note_capture(session, nothing)
            if judged:
                self.verify(session, cells)
            if self.gpu and not host.torch_has_cuda:
                self.found.notes["torch here is a CPU build, so the script's own checks were not run on the GPU"] = None

    def compile(self, session: Session, cells: Sequence[Cell]) -> None:
        judge = Judge(session, self.choices.save_to, self.choices.explain)
        self.lab.progress.count(planned=len(cells))

        def compile_cell(cell: Cell) -> None:
            self.lab.progress.say(f"compiling {cell.kernel} on {cell}")
            result = judge.verdict(cell)
            reason = "not run: no GPU" if result.status is Status.OK and self.choices.use_gpu else "not run"
            self.found.results[cell.key] = dataclasses.replace(result, reason="not run" if self.gpu else reason)
            self.lab.progress.count(done=1)

        self.lab.map(compile_cell, cells)

    def verify(self, session: Session, cells: Sequence[Cell]) -> None:
        from passlab.judge.device.assemblers import with_alternatives
        from passlab.judge.passes import verify

        judge = Judge(session, self.choices.save_to, self.choices.explain)

        def verify_cell(cell: Cell) -> None:
            self.lab.progress.say(f"verifying {cell.kernel} on {cell}")
            result = verify(judge, self.found.results[cell.key])
            if self.choices.keep_inputs and result.binary:
                result = dataclasses.replace(
                    result, binary=with_alternatives(self.lab, result.binary, self.choices.verify)
                )
            self.found.results[cell.key] = result

        self.lab.map(verify_cell, cells)

    def run_live(self, session: Session) -> None:
        from passlab.judge.device.live import run_script

        with self.gpu_in_use:
            self.lab.progress.say(f"running the script on the GPU for {session.host.release}, {session.arch}")
            runs = run_script(
                session,
                self.axes,
                self.found.results,
                lambda live, cell: Judge(live, self.choices.save_to).verdict(cell),
            )
        self.script_runs += runs
        self.found.notes.update(dict.fromkeys(session.capture.notes))
        self.found.notes.update({f"on the GPU, {run.problem}": None for run in runs if run.problem})

    def note_capture(self, session: Session, nothing: Cell) -> None:
        capture = session.capture
        self.found.notes.update(dict.fromkeys(capture.notes))
        if capture.stop and capture.key_problems and capture.stop.message.startswith(("IndexError", "ValueError")):
            found = key_finding(capture.key_problems[-1])
            message = f"{capture.stop.message.splitlines()[0]}, because {found.message}. To cure it, {found.cure}"
            capture = dataclasses.replace(capture, stop=dataclasses.replace(capture.stop, message=message))
        for place in capture.failed_checks:
            failed = f"the script's own check at {os.path.basename(place)} fails on the reference too"
            self.found.notes[f"{failed}: the kernel (or that check) is wrong, and the compiler is not"] = None
        origins = [origin for place, read in capture.checks.items() if place for origin in read]
        if not all(map(is_computed, origins)):
            self.found.notes[
                "the script's own checks were not run: with no GPU its kernels' outputs are not computed"
            ] = None
        elif origins and not capture.failed_checks:
            self.found.notes["the script's own checks pass on the reference's results"] = None
        if not capture.launches:
            message = capture.stop.message.splitlines()[0] if capture.stop else "the script launches no Triton kernel"
            location = capture.stop.location if capture.stop else None
            self.found.results[nothing.key] = Result(nothing, Status.REJECTED, message, location=location)
        elif capture.stop:
            self.found.stops.setdefault(capture.stop, set()).add(f"{session.host.release} {session.arch}")

    def why_no_launch(self) -> str:
        rows = [result for result in self.sweep().results if "does not know" not in (result.message or "")]
        if not rows:
            return "none of the chosen releases has a wheel for this Python"
        last = rows[-1]
        if last.message == "the script launches no Triton kernel":
            return f"{self.subject.path} ran to its end with no launch of a Triton kernel; does it need arguments?"
        return f"{self.subject.path} stopped before any launch{shown(last.location)}: {last.message}"

    def sweep(self, interrupted: bool = False) -> Sweep:
        def position(result: Result) -> object:
            cell = result.cell
            return (
                cell.release.order,
                cell.release.python or "",
                cell.arch,
                self.found.order.get(cell.key, len(self.found.order)),
            )

        notes = [*(_partial(stop, sorted(places)) for stop, places in self.found.stops.items()), *self.found.notes]
        return Sweep(
            subject=self.subject.path,
            results=tuple(sorted(self.found.results.values(), key=position)),  # type: ignore[arg-type]
            notes=tuple(notes),
            partial=bool(self.found.stops),
            interrupted=interrupted,
            gpu=self.gpu.name if self.gpu else None,
            arguments=self.subject.arguments if isinstance(self.subject, Script) else (),
        )


def _partial(stop: Stop, places: list[str]) -> str:
    where = ", ".join(places) if len(places) <= 4 else f"{places[0]} and {len(places) - 1} more"
    why = stop.message.splitlines()[0] + (", after reading a kernel's outputs" if stop.by_check else "")
    return f"the capture is partial ({where}): the script stopped{shown(stop.location)} with {why}"
