"""Takes every cell of a subject up the ladder, and notes what its script did on the way."""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass, field
from typing import NamedTuple

from passlab.judge import compiling
from passlab.judge.device.assemblers import with_alternatives
from passlab.judge.device.runner import Runner
from passlab.judge.ladder import Ladder
from passlab.judge.options import JudgeOptions
from passlab.model.capture import Stop
from passlab.model.cell import Cell, CellKey
from passlab.model.launch import is_computed
from passlab.model.notes import CheckFailsOnReference, LiveRunCutShort, Note, PartialCapture, ScriptChecks
from passlab.model.outcome import Result, Sweep
from passlab.model.target import Target
from passlab.session.axes import Axes, fetch_all, for_each_release_and_arch
from passlab.session.session import Session, Subject, open_session
from passlab.toolchain.lab import Host, Lab


class Share(NamedTuple):
    """One of several equal slices of each session's cells."""

    number: int = 0
    of: int = 1

    def take(self, cells: list[Cell]) -> list[Cell]:
        """Neighbours stay together, since they often share their TTGIR."""
        return cells[len(cells) * self.number // self.of : len(cells) * (self.number + 1) // self.of]


@dataclass
class SweepSoFar:
    """What a sweep, or a share of one, has come to."""

    results: dict[CellKey, Result]
    positions: dict[CellKey, int] = field(default_factory=dict)  # In the order of the script's launches.
    notes: dict[Note, None] = field(default_factory=dict)
    stops: dict[Stop, set[Cell]] = field(default_factory=dict)  # With the empty cell of each session that so ended.
    known_archs: set[Target] = field(default_factory=set)

    def note(self, *notes: Note) -> None:
        self.notes.update(dict.fromkeys(notes))

    def add(self, other: SweepSoFar) -> None:
        self.results.update(other.results)
        self.positions |= other.positions
        self.notes |= other.notes
        self.known_archs |= other.known_archs
        for stop, sessions in other.stops.items():
            self.stops.setdefault(stop, set()).update(sessions)


class Sweeper:
    def __init__(self, lab: Lab, subject: Subject, axes: Axes, options: JudgeOptions, runner: Runner | None) -> None:
        self.lab, self.subject, self.axes, self.options, self.runner = lab, subject, axes, options, runner
        self.archs = axes.archs_for(subject)
        self.ladder = Ladder(lab, options, runner, lab.progress)
        self.so_far = SweepSoFar(self.ladder.results)

    def climb(self, share: Share = Share()) -> None:
        """The rungs that need sessions. `self.ladder.finish` is the rest."""
        fetched = fetch_all(self.lab, self.axes)
        self.so_far.note(*fetched.notes)
        visit = functools.partial(self._climb_in_session, share)
        for_each_release_and_arch(self.lab, fetched.toolchains, self.archs, visit, torch=self.subject.has_source)

    def _climb_in_session(self, share: Share, host: Host, arch: Target) -> None:
        if not host.knows(arch):
            self._record(compiling.unknown_arch(host, arch))
            return
        self.so_far.known_archs.add(arch)
        self.lab.progress.say(f"capturing on {host.release}, {arch}")
        live, variants = self.ladder.can_run_script(host, arch), self.axes.variants()
        fill = self.ladder.checks_passes(self.subject) and not live
        with open_session(self.lab, host, self.subject, arch, self.axes.policy, fill=fill) as session:
            cells = session.cells(variants)
            self.so_far.positions.update({cell.key: position for position, cell in enumerate(cells)})
            cells = share.take(cells)
            self.so_far.note(*session.capture.notes)
            if not (live and cells):
                self._note_capture(session)
            self.ladder.climb(session, cells, live=variants if live else ())
        if self.options.for_bundle:
            self.lab.map(self._assemble_otherwise, cells)
        if self.runner and self.runner.runs_scripts and not host.torch_has_cuda:
            self.so_far.note(ScriptChecks.NO_CUDA_TORCH)

    def _record(self, result: Result) -> None:
        self.so_far.results[result.cell.key] = result

    def _assemble_otherwise(self, cell: Cell) -> None:
        """The machine that runs a bundle may have no ptxas, and blame needs several."""
        result = self.so_far.results[cell.key]
        if result.binary:
            binary = with_alternatives(self.lab, result.binary, thorough=self.options.verify)
            self._record(dataclasses.replace(result, binary=binary))

    def _note_capture(self, session: Session) -> None:
        """Of a script that ran with no GPU."""
        capture = session.capture
        self.so_far.note(*map(CheckFailsOnReference, capture.failed_checks))
        if not all(map(is_computed, capture.checked_origins)):
            self.so_far.note(ScriptChecks.NOT_COMPUTED)
        elif capture.checked_origins and not capture.failed_checks:
            self.so_far.note(ScriptChecks.PASS_ON_REFERENCE)
        if not capture.launches:
            self._record(compiling.without_launch(session))
        elif capture.stop:
            self.so_far.stops.setdefault(capture.stop, set()).add(session.empty_cell)

    def sweep(self, interrupted: bool = False) -> Sweep:
        so_far = self.so_far

        def position(result: Result) -> tuple[object, ...]:
            cell = result.cell
            in_script = so_far.positions.get(cell.key, len(so_far.positions))
            return cell.release.order, cell.release.python or "", cell.arch, in_script

        partial = [PartialCapture(stop, tuple(sorted(sessions, key=str))) for stop, sessions in so_far.stops.items()]
        cut_short = dict.fromkeys(LiveRunCutShort(run.cut_short) for run in self.ladder.script_runs if run.cut_short)
        return Sweep(
            subject=self.subject.path,
            results=tuple(sorted(so_far.results.values(), key=position)),
            notes=(*partial, *so_far.notes, *cut_short),
            partial=bool(partial),
            interrupted=interrupted,
            gpu=self.runner.device.name if self.runner else None,
            arguments=self.subject.arguments,
        )
