"""`passlab repro`: takes every cell of a subject up the ladder, and writes the bundle if one is wanted."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from passlab.judge.device.gpu import find_runner
from passlab.judge.options import JudgeOptions
from passlab.judge.sweep import Sweeper
from passlab.model import bundle
from passlab.model.capture import Gap, ReproducerLeftOut
from passlab.model.cards import has_a_card
from passlab.model.errors import PasslabError
from passlab.model.files import claim, claim_folder, starts_with
from passlab.model.notes import (
    BundleWritten,
    CallsNotBundled,
    CheckOutcome,
    ChecksOnReference,
    Note,
    NothingToBundle,
    NoUsableGpu,
    ScriptChecks,
)
from passlab.model.outcome import Sweep
from passlab.model.problems import ScriptStopped, UnknownArch
from passlab.report.json_report import claim_json
from passlab.report.stored import in_words
from passlab.report.wording.notes import note_words
from passlab.report.wording.stops import stop_words, with_last_frames
from passlab.report.words import at_line
from passlab.session.axes import Axes
from passlab.session.script import KEEP_BYTES
from passlab.session.session import Subject
from passlab.toolchain.lab import Lab
from passlab.workflows.options import require_inputs, require_launchable


@dataclass(frozen=True)
class ReproOptions:
    verify: bool = False
    run: bool = True
    save_ir: Path | None = None
    bundle: Path | None = None
    ray: str | None = None
    ray_jobs: int | None = None  # At a time, if not as many as the cluster has cores.
    emulate: bool = False  # Judge results on the emulator, even where there is a GPU.


def check_options(subject: Subject, options: ReproOptions, json: Path | None) -> None:
    """Refuses, before any work, what cannot be done or written."""
    if options.verify or options.emulate:
        require_inputs(subject, "--emulate" if options.emulate else "--verify")
    if json:
        claim_json(json)
    if options.save_ir:
        claim_folder(options.save_ir)
    if options.bundle:
        require_inputs(subject, "--bundle")
        if json and json.resolve() == options.bundle.resolve():
            raise PasslabError("--bundle and --json name the same file")
        claim(options.bundle, starts_with(bundle.MANIFEST))


def repro(lab: Lab, subject: Subject, axes: Axes, options: ReproOptions) -> Sweep:
    verify, run = options.verify or options.emulate, options.run and not options.emulate
    if options.bundle:
        require_launchable(axes)
    compares_releases = options.ray is not None and verify and len(axes.toolchains) > 1  # Here, not on nodes.
    for_bundle = bool(options.bundle) or compares_releases
    judging = JudgeOptions(verify, run, save_to=options.save_ir, measure=True, for_bundle=for_bundle)
    if options.ray is None:
        sweep = sweep_cells(lab, subject, axes, judging)
    else:
        from passlab.toolchain.open_farm import open_farm  # Most runs should not wait for multiprocessing to load.
        from passlab.workflows.spread import climb_on

        with open_farm(lab.limits, lab.transcript, options.ray, options.ray_jobs) as farm:
            sweep = sweep_cells(lab, subject, axes, judging, functools.partial(climb_on, farm))
    if options.bundle:
        sweep = dataclasses.replace(sweep, notes=(*sweep.notes, *_write_bundle(lab, sweep, options.bundle)))
    return sweep


def sweep_cells(
    lab: Lab, subject: Subject, axes: Axes, options: JudgeOptions, climb: Callable[[Sweeper], None] = Sweeper.climb
) -> Sweep:
    """Ctrl-C ends it early, with the results so far."""
    runner = find_runner(lab) if options.run and subject.can_run else None
    sweeper = Sweeper(lab, subject, axes, dataclasses.replace(options, emulate=options.verify and not runner), runner)
    if options.run and subject.can_run and (trouble := lab.gpu_trouble()):
        sweeper.so_far.note(NoUsableGpu(trouble))
    try:
        climb(sweeper)
        _require_a_launch(sweeper)
        sweeper.finish()
    except KeyboardInterrupt:
        lab.stop()
        return sweeper.sweep(interrupted=True)
    return sweeper.sweep()


def find_failures(lab: Lab, subject: Subject, axes: Axes, verify: bool) -> Sweep:
    """The sweep with which `fix` and `reduce` start. Half of one is of no use to them."""
    sweep = sweep_cells(lab, subject, axes, JudgeOptions(verify, run=verify, explain=False))
    if sweep.interrupted:
        raise KeyboardInterrupt
    return sweep


def _require_a_launch(sweeper: Sweeper) -> None:
    path, results = sweeper.subject.path, sweeper.sweep().results
    if not results:
        raise PasslabError("none of the chosen releases has a wheel for this Python")
    known = sweeper.so_far.known_archs
    may_be_a_slip = (each for each in sweeper.archs if not (has_a_card(each) or each in sweeper.subject.own_archs))
    if unknown := set(may_be_a_slip if known else sweeper.archs) - known:
        raise PasslabError(f"unknown architecture {min(unknown)}: no chosen release knows it; --triton all tries each")
    if any(result.cell.launch for result in results):
        return
    last = next(result.message for result in reversed(results) if not isinstance(result.message, UnknownArch))
    gap = next((note for note in sweeper.so_far.notes if isinstance(note, Gap)), None)
    if gap and not isinstance(last, ScriptStopped):
        raise PasslabError(f"no launch of a Triton kernel was seen in {path}, and {note_words(gap)}")
    also = f"\nNote: {note_words(ReproducerLeftOut())}." * (ReproducerLeftOut() in sweeper.so_far.notes)
    if not isinstance(last, ScriptStopped):
        is_tests = sweeper.subject.has_source and sweeper.subject.script.path == "pytest"
        guess = "were its tests skipped" if is_tests else "does it need arguments"
        raise PasslabError(f"{path} ran to its end with no launch of a Triton kernel; {guess}?{also}")
    if last.stop.killed_by or last.stop.timed_out_after:
        raise PasslabError(f"{path} ended with {stop_words(last.stop)}")
    cause = f"{path} stopped before any launch{at_line(last.stop.location)}: {stop_words(last.stop)}"
    raise PasslabError(with_last_frames(cause, last.stop) + also)


def _write_bundle(lab: Lab, sweep: Sweep, path: Path) -> list[Note]:
    if not any(result.binary for result in sweep.results):
        return [NothingToBundle()]
    lasting = dataclasses.replace(sweep, notes=tuple(filter(_holds_elsewhere, sweep.notes)), check_undecided=False)
    bundle.write_bundle(path, in_words(dataclasses.replace(lasting, gpu=None)), lab.blobs)
    launches = [result.cell.launch for result in sweep.results if result.cell.launch]
    without = dict.fromkeys(launch.kernel for launch in launches if not all(call.has_data for call in launch.calls))
    return [*(CallsNotBundled(kernel, KEEP_BYTES) for kernel in without), BundleWritten(str(path))]


def _holds_elsewhere(note: Note) -> bool:
    """A bundle does not hold the script's checks, so only one that fails is worth telling."""
    if isinstance(note, ChecksOnReference):
        return note.outcome is CheckOutcome.FAILS
    return note is not ScriptChecks.NOT_COMPUTED and not isinstance(note, NoUsableGpu)
