"""Takes every cell of a subject up the ladder, and notes what its script did on the way."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from passlab.judge import compiling
from passlab.judge.device.assemblers import with_alternatives
from passlab.judge.device.runner import Runner
from passlab.judge.ladder import Ladder
from passlab.judge.options import JudgeOptions
from passlab.model.capture import FailedTest, Gap, LoggedFailure, LoggedWithoutIr, Stop
from passlab.model.cell import Cell, CellKey
from passlab.model.launch import is_computed
from passlab.model.notes import (
    CheckOutcome,
    ChecksOnReference,
    LiveRunCutShort,
    NeverConfirmed,
    Note,
    NotLinked,
    PartialCapture,
    ScriptChecks,
)
from passlab.model.outcome import Result, Sweep
from passlab.model.signature import says_again
from passlab.model.status import Status
from passlab.model.target import Target, is_confirmed
from passlab.session.axes import Axes, fetch_all, for_each_release_and_arch
from passlab.session.session import Session, Subject, open_session
from passlab.toolchain.lab import Host, Lab

_UNDECIDED = {CheckOutcome.FAILS_UNDECIDED, CheckOutcome.COMPARISON_IS_FALSE, CheckOutcome.PASSES_ON_UNWRITTEN}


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
    checks: dict[ChecksOnReference, set[Cell]] = field(default_factory=dict)  # Likewise.
    with_checks: set[Cell] = field(default_factory=set)  # The sessions whose script has checks, run or not.
    vouched_for: set[CellKey] = field(default_factory=set)  # The checks that read their outputs pass.

    def note(self, *notes: Note) -> None:
        self.notes.update(dict.fromkeys(notes))

    def add(self, other: SweepSoFar) -> None:
        self.results.update(other.results)
        self.positions |= other.positions
        self.notes |= other.notes
        self.known_archs |= other.known_archs
        self.with_checks |= other.with_checks
        self.vouched_for |= other.vouched_for
        for outcome, sessions in other.checks.items():
            self.checks.setdefault(outcome, set()).update(sessions)
        for stop, sessions in other.stops.items():
            self.stops.setdefault(stop, set()).update(sessions)


class Sweeper:
    def __init__(self, lab: Lab, subject: Subject, axes: Axes, options: JudgeOptions, runner: Runner | None) -> None:
        self.lab, self.subject, self.axes, self.options, self.runner = lab, subject, axes, options, runner
        self.archs = axes.archs_for(subject)
        self.ladder = Ladder(lab, options, runner, lab.progress)
        self.so_far = SweepSoFar(self.ladder.results)

    def climb(self, share: Share = Share()) -> None:
        """The rungs that need sessions. `finish` is the rest."""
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
        live, variants = self.subject.has_source and self.ladder.can_run_script(host, arch), self.axes.variants()
        opening = functools.partial(open_session, self.lab, host, self.subject, arch, self.axes.policy)
        with contextlib.ExitStack() as stack:
            session = stack.enter_context(opening(fill=self.ladder.checks_passes(self.subject) and not live))
            if live and session.capture.needs_pretence:  # Its binaries are still run, on inputs that are computed here.
                stack.close()
                live, session = False, stack.enter_context(opening(fill=True))
            cells = session.cells(variants)
            self.so_far.positions.update({cell.key: position for position, cell in enumerate(cells)})
            cells = share.take(cells)
            on_gpu = live and cells  # There the script has true values, and the run says what it missed.
            self.so_far.note(*(each for each in session.capture.notes if not (on_gpu and isinstance(each, Gap))))
            if not on_gpu:
                self._note_capture(session)
            self.ladder.climb(session, cells, live=variants if live else ())
            if not on_gpu:
                self._note_checks(session, cells)
        if self.options.for_bundle:
            self.lab.map(self._assemble_otherwise, cells)
        if self.runner and self.runner.runs_scripts and self.subject.has_source and not host.torch_has_cuda:
            self.so_far.note(ScriptChecks.NO_CUDA_TORCH)

    def _record(self, result: Result) -> None:
        self.so_far.results[result.cell.key] = result

    def _assemble_otherwise(self, cell: Cell) -> None:
        """The machine that runs a bundle may have no ptxas, and blame needs several."""
        result = self.so_far.results[cell.key]
        if result.binary:
            binary = with_alternatives(self.lab, result.binary, thorough=self.options.verify)
            self._record(dataclasses.replace(result, binary=binary))

    def finish(self) -> None:
        self.ladder.finish(self.so_far.vouched_for)

    def _note_capture(self, session: Session) -> None:
        """Of a script that ran with no GPU."""
        if not session.capture.launches:
            self._record(compiling.without_launch(session))
        if session.capture.stop:
            self.so_far.stops.setdefault(session.capture.stop, set()).add(session.empty_cell)

    def _note_checks(self, session: Session, cells: list[Cell]) -> None:
        capture = session.capture
        outcomes = [ChecksOnReference(CheckOutcome.FAILS, place) for place in capture.failed_checks]
        outcomes += [ChecksOnReference(CheckOutcome.FAILS_UNDECIDED, place) for place in capture.close_checks]
        outcomes += [ChecksOnReference(CheckOutcome.COMPARISON_IS_FALSE, place) for place in capture.false_comparisons]
        outcomes += [ChecksOnReference(CheckOutcome.PASSES_ON_UNWRITTEN, place) for place in capture.lucky_checks]
        a_test_failed = any(isinstance(note, FailedTest) for note in capture.notes)
        if not all(map(is_computed, capture.checked_origins)):
            self.so_far.note(ScriptChecks.NOT_COMPUTED)
        elif capture.checked_origins and not (outcomes or a_test_failed or any(map(self._would_raise, cells))):
            is_tuned = any(launch.config for launch in capture.launches)
            outcomes.append(
                ChecksOnReference(CheckOutcome.PASS_WITH_FIRST_CONFIGS if is_tuned else CheckOutcome.PASS, None)
            )
        if outcomes or capture.checked_origins:
            self.so_far.with_checks.add(session.empty_cell)
        for outcome in outcomes:
            self.so_far.checks.setdefault(outcome, set()).add(session.empty_cell)
        self.so_far.vouched_for.update(cell.key for cell in cells if cell.launch and capture.vouches_for(cell.launch))

    def _would_raise(self, cell: Cell) -> bool:
        """On a GPU the script would then not reach its checks. An autotuner goes on to its next config."""
        result = self.so_far.results.get(cell.key)
        is_refused = result is not None and result.status in (Status.REJECTED, Status.OUT_OF_RESOURCES)
        return is_refused and not (cell.launch and cell.launch.config)

    def sweep(self, interrupted: bool = False) -> Sweep:
        so_far = self.so_far

        def position(result: Result) -> tuple[object, ...]:
            cell = result.cell
            in_script = so_far.positions.get(cell.key, len(so_far.positions))
            return cell.release.order, cell.release.python or "", cell.arch, in_script

        stops = [PartialCapture(stop, _in_order(sessions)) for stop, sessions in so_far.stops.items()]
        cut_short = dict.fromkeys(LiveRunCutShort(run.cut_short) for run in self.ladder.script_runs if run.cut_short)
        checks = [
            dataclasses.replace(outcome, sessions=() if sessions == so_far.with_checks else _in_order(sessions))
            for outcome, sessions in so_far.checks.items()
        ]
        outcomes = {each.outcome for each in checks}
        live_gaps = dict.fromkeys(gap for run in self.ladder.script_runs for gap in run.gaps)
        failures = [each for each in so_far.results.values() if each.status is not Status.OK]
        own = (note for note in so_far.notes | live_gaps if not any(_shows(each, note) for each in failures))
        notes = (*stops, *own, *checks, *cut_short, *_of_targets(list(so_far.results.values())))
        return Sweep(
            subject=self.subject.path,
            results=tuple(sorted(self.ladder.verdicts(), key=position)),
            notes=notes,
            partial=any(isinstance(note, PartialCapture | LiveRunCutShort | Gap) for note in notes),
            interrupted=interrupted,
            gpu=self.runner.device.name if self.runner else None,
            arguments=self.subject.arguments,
            judged=self.options.verify or self.runner is not None,
            check_fails=CheckOutcome.FAILS in outcomes,
            check_undecided=bool(outcomes & _UNDECIDED) or ScriptChecks.NOT_COMPUTED in notes,
        )


def _of_targets(results: Sequence[Result]) -> Iterator[Note]:
    if unlinked := {each.cell.release for each in results if each.binary and not each.binary.cubin}:
        yield NotLinked(tuple(map(str, sorted(unlinked, key=lambda release: release.order))))
    judged = {each.cell.arch for each in results if each.checked_through and not each.ran}
    if unconfirmed := sorted(arch for arch in judged if not is_confirmed(arch)):
        yield NeverConfirmed(tuple(unconfirmed))


def _shows(failure: Result, note: Note) -> bool:
    """Whether it is the one that a log or a cache tells of."""
    if isinstance(note, LoggedFailure) and note.kernel != failure.cell.kernel:
        return False
    if not isinstance(note, LoggedFailure | LoggedWithoutIr):
        return False
    return says_again(failure.log, note.text) if note.text else failure.status.is_fault


def _in_order(sessions: set[Cell]) -> tuple[Cell, ...]:
    return tuple(sorted(sessions, key=str))
