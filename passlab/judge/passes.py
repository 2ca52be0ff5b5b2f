"""The second rung, which needs no device: the IR after the passes must compute what the IR before them does."""

from __future__ import annotations

import dataclasses
from typing import Any

from passlab.judge.compiling import with_ir
from passlab.judge.culprit import save_ir
from passlab.judge.options import JudgeOptions
from passlab.model.cell import Cell
from passlab.model.compiled import Step
from passlab.model.difference import Mismatch
from passlab.model.doubts import OutOfBounds
from passlab.model.jobs import CompileJob
from passlab.model.launch import Call, is_computed
from passlab.model.outcome import Result
from passlab.model.problems import PassChangesResult, PassRangeChangesResult
from passlab.model.reasons import PassesAgree, PassesDisagree, ReferenceUndecided, UndecidedAfterPasses, Unjudged
from passlab.model.status import Depth, Status
from passlab.reference.evaluate import Evaluation
from passlab.reference.numbers import Undecidable
from passlab.session.references import References
from passlab.session.session import Session
from passlab.toolchain.lab import Lab


def check_passes(session: Session, result: Result, options: JudgeOptions) -> Result:
    """Judges each call, and keeps the worst. It also gives the binary the IR that a run is judged by."""
    launch = result.cell.launch
    if result.status is not Status.OK or not result.binary or not launch:
        return result
    if not launch.calls:
        return dataclasses.replace(result, reason=Unjudged.NEVER_CALLED)
    steps: list[Step] = []
    if not session.in_place:  # There the first rung has kept the IR, and no pass can be blamed.
        compiled = session.compile(_job(session, result.cell, keep=("frontend", "ttgir")))
        if not {"frontend", "ttgir"} <= compiled.made.keys():
            return dataclasses.replace(result, reason=Unjudged.IR_NOT_READ_BACK)
        result, steps = with_ir(session, result, compiled), compiled.steps
    if options.generated and not is_exact(session.lab, result):
        return result
    passes = [step for step in steps if step.name]
    return min((_check_call(session, result, call, passes, options) for call in launch.calls), key=_worst_first)


def is_exact(lab: Lab, result: Result) -> bool:
    """Whether a generated program has one right answer, and the reference knows it. Only such a one is safe to run."""
    binary, launch = result.binary, result.cell.launch
    if not (result.status is Status.OK and binary and binary.reference and launch and launch.calls):
        return False
    try:
        reference = References.of(lab).reference(binary.reference, launch, launch.calls[0])
    except Undecidable:
        return False
    # Where a buffer is both read and written, threads of one program can race, which the reference cannot see.
    may_race = any(each.was_read and each.writer is not None for each in reference.buffers)
    return reference.precision.exact and not may_race


def _job(session: Session, cell: Cell, **changes: Any) -> CompileJob:
    return session.job(cell, **{"generic": True, "last_stage": "ttgir", **changes})


def _worst_first(result: Result) -> int:
    wrong, undecided, right = range(3)
    return {False: wrong, None: undecided, True: right}[result.verified]


def _check_call(session: Session, result: Result, call: Call, passes: list[Step], options: JudgeOptions) -> Result:
    references, binary, launch = References.of(session.lab), result.binary, result.cell.launch
    assert binary and binary.reference and binary.ttgir and launch
    try:
        reference = references.reference(binary.reference, launch, call)
    except Undecidable as error:
        true_inputs = all(is_computed(origin) for buffer in call.buffers for origin in buffer.origins)
        reason = ReferenceUndecided(error.doubt, kernel_is_wrong=true_inputs and isinstance(error.doubt, OutOfBounds))
        return dataclasses.replace(result, reason=reason, location=error.location)
    final = references.compare_ir(reference, binary.ttgir)
    if final.doubt:
        return dataclasses.replace(result, reason=UndecidedAfterPasses(final.doubt))
    result = dataclasses.replace(result, verified=final.right, checked_through=Depth.TTGIR)
    if final.mismatch is None:
        return dataclasses.replace(result, reason=PassesAgree(reference.tolerance))
    result = dataclasses.replace(
        result,
        status=Status.WRONG_RESULT,
        message=PassChangesResult(final.mismatch),
        reason=PassesDisagree(reference.tolerance),
    )
    return _blame(session, result, reference, final.mismatch, passes, options) if passes else result


def _blame(
    session: Session, wrong: Result, reference: Evaluation, final: Mismatch, passes: list[Step], options: JudgeOptions
) -> Result:
    suspects, mismatch = _bisect(session, wrong.cell, reference, final, passes)
    wrong = dataclasses.replace(wrong, error=mismatch.elements)
    first, last = passes[suspects[0]], passes[suspects[-1]]
    if first != last:
        return dataclasses.replace(wrong, message=PassRangeChangesResult(str(first), str(last), mismatch))
    wrong = dataclasses.replace(wrong, guilty=first.name, step=first, message=PassChangesResult(mismatch))
    if not options.explain:
        return wrong

    def save_input(position: int) -> str | None:
        blob = _input_of(session, _job(session, wrong.cell, generic=False), passes, position)
        return blob and save_ir(session.lab.blobs, blob, wrong.cell, options.saved_folder)

    return dataclasses.replace(wrong, saved_ir=save_input(suspects.start), saved_output=save_input(suspects.stop))


def _bisect(
    session: Session, cell: Cell, reference: Evaluation, mismatch: Mismatch, passes: list[Step]
) -> tuple[range, Mismatch]:
    """The positions of the fewest passes whose input is right and whose output is wrong, and how that is wrong."""
    last_right, first_wrong = 0, len(passes)  # Each stands for the input of the pass at that position.
    untried = list(range(1, len(passes)))
    while untried := [position for position in untried if last_right < position < first_wrong]:
        position = untried.pop(len(untried) // 2)
        ir = _input_of(session, _job(session, cell), passes, position)
        if ir is None:
            continue
        comparison = References.of(session.lab).compare_ir(reference, ir)
        if comparison.right:
            last_right = position
        elif comparison.mismatch:
            first_wrong, mismatch = position, comparison.mismatch
    return range(last_right, first_wrong), mismatch


def _input_of(session: Session, job: CompileJob, passes: list[Step], position: int) -> str | None:
    """Past the last pass, that is the final TTGIR."""
    if position < len(passes):
        return session.input_of(job, passes[position]).input
    return session.compile(dataclasses.replace(job, keep=("ttgir",))).made.get("ttgir")
