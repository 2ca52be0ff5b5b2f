"""The ladder that takes a cell to its result: compile, check the passes, run or emulate, blame.

A cell climbs for as long as it has a binary, and a rung that finds a fault also looks for its culprit. The first rungs
need the cell's session. The last needs only results, and takes all of them at once, since binaries are also judged by
each other. So `climb` is called for each session, and `finish` once.

The rungs that compute are imported late, so that a sweep which only compiles does not wait for NumPy.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Collection, Sequence

from passlab.judge import compiling
from passlab.judge.device.gpu import find_runner
from passlab.judge.device.live import ScriptRun, run_script
from passlab.judge.device.runner import Replayer, Runner, WhatRan
from passlab.judge.options import JudgeOptions
from passlab.judge.restating import with_evident_faults, with_skipped_configs
from passlab.model.cell import Cell, CellKey
from passlab.model.errors import PasslabError
from passlab.model.outcome import Result
from passlab.model.problems import CannotTry, NoLaunch
from passlab.model.reasons import Unjudged
from passlab.model.status import Status
from passlab.model.target import Target, route
from passlab.model.transcript import Emulated, PassesChecked
from passlab.session.session import Session, Subject, Variant, open_session
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.progress import Progress

_BRIEFLY = JudgeOptions(explain=False)


class Ladder:
    def __init__(
        self, lab: Lab, options: JudgeOptions, runner: Runner | None, progress: Progress | None = None
    ) -> None:
        self.lab, self.options, self.runner, self.progress = lab, options, runner, progress or Progress()
        self.results: dict[CellKey, Result] = {}  # Always the best that is known, so that Ctrl-C loses nothing.
        self.script_runs: list[ScriptRun] = []
        self._script_on_device = threading.Lock()

    def climb(self, session: Session, cells: Sequence[Cell], live: Sequence[Variant] = ()) -> None:
        """With each of the `live` variants, the script itself is run on the device."""
        self.progress.count(planned=len(cells))
        compiler = compiling.Compiler(session, self.options)
        self._for_each(cells, functools.partial(self._compile, compiler))
        if live and cells:
            self._run_script(session, live)  # Before the passes are checked, since it gives the calls their inputs.
        if self.checks_passes(session.subject):
            self._for_each(cells, functools.partial(self._check_results, session))

    def finish(self, vouched_for: Collection[CellKey] = ()) -> WhatRan:
        """Runs each call with every binary that can serve it, and sets the releases' front ends side by side.

        `vouched_for` are the cells whose outputs, as the reference computes them, pass a check of the script's.
        """
        ran = WhatRan()
        if self.runner:
            from passlab.judge.device.runs import judge_runs

            ran = judge_runs(
                Replayer(self.lab, self.runner), self.results, self.script_runs, self.options, self.progress
            )
        judged = [each for each in self.results.values() if each.binary and each.binary.reference]
        if len({each.cell.release for each in judged}) > 1 and not self.options.generated:
            from passlab.judge.front_ends import disagreements
            from passlab.session.references import References

            self.progress.say("comparing the front ends")
            changed = disagreements(References.of(self.lab), judged, vouched_for)
            self.results.update({each.cell.key: each for each in changed})
        return ran

    def verdicts(self) -> list[Result]:
        """The results as they stand, whether or not the ladder was finished."""
        return with_skipped_configs([with_evident_faults(result) for result in list(self.results.values())])

    def checks_passes(self, subject: Subject) -> bool:
        """A run is judged by what that rung leaves, be it here or from a bundle."""
        return subject.can_run and (self.options.verify or self.options.for_bundle or self.runner is not None)

    def can_run_script(self, host: Host, arch: Target) -> bool:
        runner = self.runner
        return bool(runner and runner.runs_scripts and host.torch_has_cuda and route(arch, runner.device.arch))

    def _compile(self, compiler: compiling.Compiler, cell: Cell) -> None:
        self.progress.say(f"compiling {cell.kernel} on {cell}")
        result = compiler.compile(cell)
        if result.status is Status.OK and self.options.run and self.runner is None:
            result = dataclasses.replace(result, reason=Unjudged.NO_GPU)
        self.results[cell.key] = result
        self.progress.count(done=1)

    def _run_script(self, session: Session, variants: Sequence[Variant]) -> None:
        with self._script_on_device:
            self.progress.say(f"running the script on the GPU for {session.host.release}, {session.arch}")
            runs = run_script(session, variants, self.results, self.options)
            self.script_runs += runs
        if not all(run.passed for run in runs):
            self._fill_unreached(session, variants)

    def _fill_unreached(self, session: Session, variants: Sequence[Variant]) -> None:
        """A failure ends the script on the device. The launches after it get their inputs as they do with none."""
        keys = {cell.key for cell in session.cells(variants) if _lacks_inputs(self.results[cell.key])}
        if not keys:
            return
        with open_session(self.lab, session.host, session.subject, session.arch, session.policy, fill=True) as filled:
            for cell in (each for each in filled.cells(variants) if each.key in keys):
                self.results[cell.key] = dataclasses.replace(self.results[cell.key], cell=cell)

    def _check_results(self, session: Session, cell: Cell) -> None:
        self._check_passes(session, cell)
        if self.options.emulate:
            self.emulate(cell, session)

    def emulate(self, cell: Cell, session: Session | None = None) -> None:
        """Without a session, as for a bundle, it also checks the passes, and blames neither a pass nor an op."""
        from passlab.judge.lowering import can_emulate, check_lowering
        from passlab.judge.passes import check_final_ttgir, is_exact

        result = self.results[cell.key]
        if session is None and can_emulate(result):
            result = self.results[cell.key] = check_final_ttgir(self.lab, result)
        if can_emulate(result) and (not self.options.generated or is_exact(self.lab, result)):
            self.progress.say(f"emulating {cell.kernel} on {cell}")
            self.results[cell.key] = check_lowering(self.lab, result, session, self.options.explain)
            if self.lab.transcript and (session is None or session.subject.provenance):
                self.lab.transcript(Emulated(self.results[cell.key]))

    def _check_passes(self, session: Session, cell: Cell) -> None:
        from passlab.judge.passes import check_passes

        self.progress.say(f"verifying {cell.kernel} on {cell}")
        result = self.results[cell.key] = check_passes(session, self.results[cell.key], self.options)
        was_checked = result.binary and result.binary.reference
        if was_checked and self.lab.transcript and session.subject.provenance:
            self.lab.transcript(PassesChecked(result))

    def _for_each(self, cells: Sequence[Cell], rung: Callable[[Cell], None]) -> None:
        if len(cells) == 1:  # An error in `lab.map` stops the lab, and the caller of one cell may want to go on.
            rung(cells[0])
        else:
            self.lab.map(rung, cells)


def _lacks_inputs(result: Result) -> bool:
    calls = result.cell.launch.calls if result.cell.launch else ()
    return result.status is Status.OK and bool(calls) and not any(call.has_data for call in calls)


def judge_cell(session: Session, cell: Cell, options: JudgeOptions = _BRIEFLY) -> Result:
    """The whole ladder for one cell. It goes past compiling only in a session whose calls have true inputs."""
    runner = find_runner(session.lab) if session.filled and not options.emulate else None
    emulate = session.filled and runner is None
    options = dataclasses.replace(options, verify=session.filled, run=session.filled, emulate=emulate)
    ladder = Ladder(session.lab, options, runner)
    ladder.climb(session, [cell])
    ladder.finish()
    return ladder.verdicts()[0]


def judge_only_launch(session: Session, options: JudgeOptions = _BRIEFLY) -> Result:
    """For a script that passlab wrote, which has one launch."""
    if not session.capture.launches:
        return compiling.without_launch(session)
    return judge_cell(session, session.cell(session.capture.launches[0]), options)


def judge_counterpart(
    host: Host,
    arch: Target,
    opening: contextlib.AbstractContextManager[Session],
    like: Cell,
    options: JudgeOptions = _BRIEFLY,
) -> Result:
    """The result of a cell on another release or architecture. What cannot even be tried there is rejected."""
    nothing = Cell(host.release, arch, None)
    if not host.knows(arch):
        return compiling.unknown_arch(host, arch)
    try:
        with opening as session:
            cell = session.counterpart(like)
            return (
                judge_cell(session, cell, options) if cell else Result(nothing, Status.REJECTED, NoLaunch.LIKE_THIS_ONE)
            )
    except PasslabError as error:  # The script crashes there, or the release does not bind a pass.
        return Result(nothing, Status.REJECTED, CannotTry(str(error)))
