"""The cases in which a result changes after the ladder has given it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from passlab.checks.handles import stale_arguments
from passlab.model.campaign import Hit, symptom_in
from passlab.model.cell import Cell
from passlab.model.launch import Location
from passlab.model.outcome import Result
from passlab.model.problems import Faulted, KnownMiscompile, Problem, StaleHandle
from passlab.model.reasons import Unjudged
from passlab.model.signature import KNOWN_MISCOMPILE, STALE_HANDLE
from passlab.model.status import Depth, Status
from passlab.model.violations import StaleArgument
from passlab.model.worded import Worded


def with_evident_faults(result: Result) -> Result:
    """Some faults are plain without a run, and a run on lucky inputs does not clear them. But a run says more."""
    return with_known_miscompile(with_stale_handle(result))


def with_known_miscompile(result: Result) -> Result:
    """A cell that compiles, but holds a defect that a patch knows to be silent, is wrong."""
    silent = [each for each in result.diagnoses if each.silent and not each.mended]
    if result.status is not Status.OK or not silent:
        return result
    return _without_running(result, Status.WRONG_RESULT, KnownMiscompile(silent[0].reason), silent[0].location)


def with_stale_handle(result: Result) -> Result:
    """Whatever such a call does on a GPU is the caller's doing."""
    launch = result.cell.launch
    if launch is None or result.step or not (result.status is Status.OK or result.status.shows_in_running):
        return result
    stale = next((each for call in launch.calls if not call.after for each in stale_arguments(launch, call)), None)
    if stale is None or not isinstance(stale.breach, StaleArgument):
        return result
    result = dataclasses.replace(result, kernel_is_wrong=True, guilty=None, error=None)
    if isinstance(result.message, Faulted):
        return dataclasses.replace(result, message=StaleHandle(stale.breach, result.message))
    return _without_running(result, Status.GPU_FAULT, StaleHandle(stale.breach), stale.location)


def _without_running(result: Result, status: Status, problem: Problem, location: Location | None) -> Result:
    unjudged = dataclasses.replace(result, verified=None, reason=Unjudged.FOUND_WITHOUT_RUNNING, checked_through=None)
    return dataclasses.replace(unjudged, status=status, message=problem, location=location)


def with_skipped_configs(results: Sequence[Result]) -> list[Result]:
    """Triton's autotuner passes over a config that is too large, and fails only if it has no other."""

    def is_rival(other: Cell, cell: Cell, tuning: int) -> bool:
        assert other.launch and cell.launch
        same_warps = cell.num_warps == cell.launch.num_warps or other.num_warps == cell.num_warps
        same_stages = cell.num_stages == cell.launch.num_stages or other.num_stages == cell.num_stages
        same_session = (other.release, other.arch) == (cell.release, cell.arch)
        return same_session and same_warps and same_stages and tuning in other.launch.tunings

    def is_skipped(result: Result) -> bool:
        tunings = result.cell.launch.tunings if result.cell.launch else ()
        if result.status is not Status.OUT_OF_RESOURCES or not tunings:
            return False
        return all(any(is_rival(other, result.cell, tuning) for other in fitting) for tuning in tunings)

    fitting = [each.cell for each in results if each.binary and each.status is not Status.OUT_OF_RESOURCES]
    return [dataclasses.replace(each, skipped=True) if is_skipped(each) else each for each in results]


def before_running(stored: Result) -> Result:
    """For `run`: a bundle's result without what a run showed on the machine that wrote it, or will show here."""
    # A bundle must not choose a program to run on this machine.
    binary = stored.binary and dataclasses.replace(stored.binary, ptxas_path=None)
    passes_are_wrong = stored.step is not None
    is_restated = stored.symptom is not None and stored.symptom.kind in (KNOWN_MISCOMPILE, STALE_HANDLE)
    if (stored.ran or is_restated) and not passes_are_wrong:
        is_wrong = stored.kernel_is_wrong
        return Result(stored.cell, Status.OK, diagnoses=stored.diagnoses, binary=binary, kernel_is_wrong=is_wrong)
    depth = Depth.TTGIR if stored.ran else stored.checked_through
    unsaved = dataclasses.replace(stored, saved_ir=None, saved_output=None, binary=binary)
    return dataclasses.replace(unsaved, ran=False, route=None, checked_through=depth)


def before_emulating(stored: Result) -> Result:
    """The same for `run --emulate`. A bundle keeps only a cell's last reason, so the passes' is worked out again."""
    kept = before_running(stored)
    if kept.step or not kept.binary or not (kept.status is Status.OK or kept.checked_through is Depth.PTX):
        return kept
    return Result(kept.cell, Status.OK, diagnoses=kept.diagnoses, binary=kept.binary)


def as_seen_on_gpu(result: Result, hit: Hit) -> Result:
    """For `fuzz`: a program that passes here, with no GPU, keeps the failure that it had on one."""
    return dataclasses.replace(
        result,
        status=hit.status,
        guilty=hit.guilty,
        message=Worded(hit.message or "", symptom_in(hit)),
        ran=True,
        verified=False,
        checked_through=Depth.BINARY,
    )
