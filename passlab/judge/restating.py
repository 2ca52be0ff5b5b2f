"""The cases in which a result changes after the ladder has given it."""

from __future__ import annotations

import dataclasses

from passlab.model.campaign import Hit, symptom_in
from passlab.model.outcome import Result
from passlab.model.problems import KnownMiscompile
from passlab.model.status import Depth, Status
from passlab.model.worded import Worded


def with_known_miscompile(result: Result) -> Result:
    """For `fix`: a cell that compiles, but holds a defect that a patch knows to be silent, counts as wrong."""
    silent = [each for each in result.diagnoses if each.silent and not each.mended]
    if result.status is not Status.OK or not silent:
        return result
    problem = KnownMiscompile(silent[0].reason)
    return dataclasses.replace(result, status=Status.WRONG_RESULT, message=problem, location=silent[0].location)


def before_running(stored: Result) -> Result:
    """For `run`: a bundle's result without what a run showed on the machine that wrote it."""
    passes_are_wrong = stored.step is not None
    if stored.ran and not passes_are_wrong:
        return Result(stored.cell, Status.OK, binary=stored.binary)
    depth = Depth.TTGIR if stored.ran else stored.checked_through
    return dataclasses.replace(stored, saved_ir=None, saved_output=None, ran=False, route=None, checked_through=depth)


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
