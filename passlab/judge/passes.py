"""The second rung, which needs no device: the IR after the passes must compute what the IR before them does."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from passlab.judge.compiling import with_ir
from passlab.judge.culprit import save_ir
from passlab.judge.inputs import Agreement, is_weak, made_up_input, weigh_agreement
from passlab.judge.options import JudgeOptions
from passlab.judge.unsigned_offsets import with_front_ends_share
from passlab.model.cell import Cell
from passlab.model.compiled import Step
from passlab.model.doubts import OutOfBounds, UnknownOp, UnknownType, Unmodelled
from passlab.model.jobs import CompileJob
from passlab.model.launch import Call
from passlab.model.outcome import Result
from passlab.model.problems import PassChangesResult, PassRangeChangesResult, StrayAccess, WrongPtx
from passlab.model.reasons import (
    Judged,
    PassesAgree,
    PassesDisagree,
    ReferenceUndecided,
    UndecidedAfterPasses,
    UndecidedOnMadeUpInputs,
    Unjudged,
)
from passlab.model.status import Depth, Status
from passlab.reference.evaluate import Evaluation
from passlab.reference.numbers import Undecidable
from passlab.session.references import Comparison, References
from passlab.session.session import Session
from passlab.toolchain.lab import Lab

Blame = Callable[[Result, Evaluation, Comparison], Result]


def check_passes(session: Session, result: Result, options: JudgeOptions) -> Result:
    """Judges each call, and keeps the worst. It also gives the binary the IR that a run is judged by."""
    launch = result.cell.launch
    if result.status is not Status.OK or not launch:
        return result
    if not launch.calls:
        return dataclasses.replace(result, reason=Unjudged.NEVER_CALLED)
    if launch.overridden:
        return dataclasses.replace(result, reason=Unjudged.OVERRIDDEN)
    if result.binary is None:
        return _check_flags(session, result)
    steps: list[Step] = []
    if not session.in_place:  # There the first rung has kept the IR, and no pass can be blamed.
        job = _job(session, result.cell, keep=("frontend", "ttgir"))
        is_ttgir = job.first_stage == "llir"
        compiled = session.compile(dataclasses.replace(job, last_step=0) if is_ttgir else job)
        if "frontend" not in compiled.made:
            return dataclasses.replace(result, reason=Unjudged.IR_NOT_READ_BACK)
        result, steps = with_ir(session, result, compiled, is_ttgir), compiled.steps
    if options.generated and not is_exact(session.lab, result):
        return result
    passes = [step for step in steps if step.name]
    blame = functools.partial(_blame, session, passes, options) if passes else None
    return with_front_ends_share(session, check_final_ttgir(session.lab, result, blame))


def check_final_ttgir(lab: Lab, result: Result, blame: Blame | None = None) -> Result:
    """Of a binary that has its IR. With no way to `blame`, a wrong one names no pass."""
    assert result.binary and result.binary.reference
    if result.binary.ttgir is None:  # A run can still be held to the front end's IR.
        return dataclasses.replace(result, reason=Unjudged.IR_NOT_READ_BACK)
    return _check_calls(lab, result, result.binary.reference, result.binary.ttgir, blame)


def _check_flags(session: Session, result: Result) -> Result:
    """Of IR that is given some passes in place of the pipeline."""
    compiled = session.compile(_job(session, result.cell, keep=("frontend", "passes")))
    if not {"frontend", "passes"} <= compiled.made.keys():
        return dataclasses.replace(result, reason=Unjudged.IR_NOT_READ_BACK)
    passes = [step for step in compiled.steps if step.name]
    blame = functools.partial(_blame, session, passes, JudgeOptions(explain=False)) if passes else None
    return _check_calls(session.lab, result, compiled.made["frontend"], compiled.made["passes"], blame)


def _check_calls(lab: Lab, result: Result, before: str, after: str, blame: Blame | None) -> Result:
    assert result.cell.launch
    judged = []
    for call in result.cell.launch.calls:
        judged.append(_check_call(lab, result, call, before, after, blame))
        if judged[-1].verified is False:
            break
    return min(judged, key=_worst_first)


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
    """A call on weak inputs says nothing either way, so it counts only where there is no other."""
    wrong, kernel_is_wrong, undecided, right, says_nothing = range(5)
    if result.kernel_is_wrong:
        return kernel_is_wrong
    return says_nothing if is_weak(result.reason) else {False: wrong, None: undecided, True: right}[result.verified]


def _check_call(lab: Lab, result: Result, call: Call, before: str, after: str, blame: Blame | None) -> Result:
    references, launch = References.of(lab), result.cell.launch
    assert launch
    try:
        reference = references.reference(before, launch, call)
    except Undecidable as error:
        return _without_reference(result, call, error)
    final = references.compare_ir(reference, after)
    if _is_wrong(final):
        return blame(result, reference, final) if blame else _convict(result, reference, final, None, None)
    if final.doubt:
        return dataclasses.replace(result, reason=UndecidedAfterPasses(final.doubt))
    compare = functools.partial(references.compare_ir, ir=after)
    worth = weigh_agreement(references, before, launch, call, compare, Depth.TTGIR)
    if not isinstance(worth, Agreement):
        return dataclasses.replace(result, reason=worth)
    return dataclasses.replace(result, verified=True, checked_through=Depth.TTGIR, reason=PassesAgree(*worth))


def _without_reference(result: Result, call: Call, error: Undecidable) -> Result:
    made_up = made_up_input(call, range(len(call.buffers)))
    if made_up and call.has_data and not isinstance(error.doubt, (Unmodelled, UnknownOp, UnknownType)):
        return dataclasses.replace(
            result, reason=UndecidedOnMadeUpInputs(made_up, error.doubt), location=error.location
        )
    is_wrong = isinstance(error.doubt, OutOfBounds)
    reason = ReferenceUndecided(error.doubt, is_wrong)
    return dataclasses.replace(result, reason=reason, location=error.location, kernel_is_wrong=is_wrong)


def _is_wrong(comparison: Comparison) -> bool:
    """The reference stayed within its tensors, so IR that leaves them is wrong, whatever it computes."""
    return comparison.mismatch is not None or isinstance(comparison.doubt, OutOfBounds)


def _blame(
    session: Session,
    passes: list[Step],
    options: JudgeOptions,
    result: Result,
    reference: Evaluation,
    final: Comparison,
) -> Result:
    suspects, shown = _bisect(session, result.cell, reference, final, passes)
    first, last = passes[suspects[0]], passes[suspects[-1]]
    wrong = _convict(result, reference, shown, str(first), str(last))
    if first != last:
        return wrong
    wrong = dataclasses.replace(wrong, guilty=first.name, step=first)
    if not options.explain:
        return wrong

    def save_input(position: int) -> str | None:
        blob = _input_of(session, _job(session, wrong.cell, generic=False), passes, position)
        return blob and save_ir(session.lab.blobs, blob, wrong.cell, options.saved_folder)

    return dataclasses.replace(wrong, saved_ir=save_input(suspects.start), saved_output=save_input(suspects.stop))


def with_misleading_pass(session: Session, result: Result, reference: Evaluation) -> Result:
    """Where the PTX is wrong and the TTGIR gives the lowering a licence, the first pass to give it is guilty."""
    references, ttgir = References.of(session.lab), result.binary and result.binary.ttgir
    if result.guilty or result.hazard or result.kernel_is_wrong or session.in_place or not ttgir:
        return result
    if (licence := references.compare_ir(reference, ttgir).licence) is None:
        return result
    job = _job(session, result.cell)
    passes = [step for step in session.compile(job).steps if step.name]
    for position, step in enumerate(passes):
        output = _input_of(session, job, passes, position + 1)
        if output is None:
            break
        if references.compare_ir(reference, output).licence is licence:
            problem = result.message
            problem = dataclasses.replace(problem, licence=licence) if isinstance(problem, WrongPtx) else problem
            return dataclasses.replace(result, guilty=step.name, message=problem)
    return result


def _convict(result: Result, reference: Evaluation, shown: Comparison, first: str | None, last: str | None) -> Result:
    """`first` and `last` name the passes between which it goes wrong."""
    result = dataclasses.replace(result, verified=False, checked_through=Depth.TTGIR)
    if isinstance(shown.doubt, OutOfBounds):
        return dataclasses.replace(
            result,
            status=Status.GPU_FAULT,
            message=StrayAccess(shown.doubt, first, last),
            location=shown.location,
            reason=Judged.STRAYS_AFTER_PASSES,
        )
    mismatch = shown.mismatch
    assert mismatch
    is_range = first and last and first != last
    return dataclasses.replace(
        result,
        status=Status.WRONG_RESULT,
        message=PassRangeChangesResult(str(first), str(last), mismatch) if is_range else PassChangesResult(mismatch),
        error=mismatch.elements,
        reason=PassesDisagree(reference.tolerance),
    )


def _bisect(
    session: Session, cell: Cell, reference: Evaluation, shown: Comparison, passes: list[Step]
) -> tuple[range, Comparison]:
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
        elif _is_wrong(comparison):
            first_wrong, shown = position, comparison
    return range(last_right, first_wrong), shown


def _input_of(session: Session, job: CompileJob, passes: list[Step], position: int) -> str | None:
    """Past the last pass, that is the final TTGIR."""
    if position < len(passes):
        return session.input_of(job, passes[position]).input
    return session.compile(dataclasses.replace(job, keep=("ttgir",))).made.get("ttgir")
