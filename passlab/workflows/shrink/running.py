"""Shrinks the script behind a wrong result or a GPU fault.

A candidate counts only if the reference evaluator can decide it. So no edit is kept that brings in a race, an access
outside a tensor or an undefined value, any of which would "fail" for a reason of its own.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator
from enum import Enum, auto

from passlab.judge.ladder import judge_only_launch
from passlab.model.doubts import OutOfBounds
from passlab.model.errors import PasslabError
from passlab.model.outcome import Result
from passlab.model.problems import FrontEndsDisagree
from passlab.model.program import Program
from passlab.model.status import Depth, Status
from passlab.reduce import check, script
from passlab.reference.numbers import Undecidable
from passlab.session.programs import bare_program, open_text
from passlab.session.references import References
from passlab.session.session import Session
from passlab.toolchain.lab import Host, Lab
from passlab.workflows.shrink.rival import beside_rival


def starts(session: Session, failure: Result) -> Iterator[Program]:
    """The kernel with each of its calls: first with none of the user's data, then with its short index tensors."""
    program, launch = bare_program(session, failure.cell), failure.cell.launch
    assert launch
    for read in (None, session.lab.blobs.get):
        yield from (script.with_data(program, launch, call, read) for call in reversed(launch.calls[-4:]))
    if launch.calls:  # A zero in the place of a zero does not show.
        yield script.with_data(program, launch, launch.calls[-1], session.lab.blobs.get, zeros=False)


class _Soundness(Enum):
    SOUND = auto()
    LEAVES_ITS_TENSORS = auto()
    UNDECIDED = auto()


def _soundness(lab: Lab, result: Result) -> _Soundness:
    """Of the kernel itself. One that leaves its tensors may be shrunk, but only into one with no other flaw."""
    launch, ir = result.cell.launch, result.binary.reference if result.binary else None
    if launch is None or ir is None:
        return _Soundness.SOUND
    try:
        for call in launch.calls:
            References.of(lab).reference(ir, launch, call)
    except Undecidable as error:
        return _Soundness.LEAVES_ITS_TENSORS if isinstance(error.doubt, OutOfBounds) else _Soundness.UNDECIDED
    return _Soundness.SOUND


def _fails_alike(result: Result, failure: Result) -> bool:
    """On the emulator the symptom counts too. On a GPU, that of one bug can change from run to run."""
    is_emulated = result.checked_through is failure.checked_through is Depth.PTX
    return result.signature == failure.signature and (not is_emulated or result.symptom == failure.symptom)


def tester(lab: Lab, host: Host, failure: Result) -> Callable[[Program], Program | None]:
    allowed = {_Soundness.SOUND, _soundness(lab, failure)} - {_Soundness.UNDECIDED}

    def test(program: Program) -> Program | None:
        text = script.render(dataclasses.replace(program, ending=""))
        open_on = functools.partial(open_text, lab, arch=failure.cell.arch, text=text, fill=True)
        try:
            with open_on(host) as session:
                if session.capture.stop or len(session.capture.launches) != 1:
                    return None
                result = beside_rival(lab, failure, judge_only_launch(session), open_on)
                if not _fails_alike(result, failure) or _soundness(lab, result) not in allowed:
                    return None
                facts = session.compile(session.job(result.cell, facts=True, last_step=0)).facts
        except PasslabError:
            return None
        return dataclasses.replace(program, facts=facts, ending=_ending(lab, result))

    return test


def _ending(lab: Lab, result: Result) -> str:
    launch, ir = result.cell.launch, result.binary.reference if result.binary else None
    if result.status is Status.GPU_FAULT or not (result.error and launch and ir):
        return check.WAIT
    try:
        exact = References.of(lab).reference(ir, launch, launch.calls[0]).precision.exact
    except Undecidable:
        return check.WAIT
    rival = result.message.rival.version if isinstance(result.message, FrontEndsDisagree) else None
    return check.check_lines(result.error, launch.calls[0], exact, rival)
