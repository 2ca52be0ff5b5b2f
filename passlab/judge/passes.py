"""Judges the passes with no GPU: the IR after them must compute what the IR before them does."""

from __future__ import annotations

import dataclasses
from typing import Any

from passlab.judge.compiling import Judge
from passlab.model.compiled import Step
from passlab.model.jobs import CompileJob
from passlab.model.launch import Call, is_computed
from passlab.model.outcome import Result, Status
from passlab.reference.evaluate import Evaluation
from passlab.reference.memory import OutOfBounds
from passlab.reference.numbers import Undecidable
from passlab.session.references import Comparison, References
from passlab.session.session import Session
from passlab.toolchain.attempt import Attempt, attempt

UNCHECKED = "the lowering to PTX and ptxas were not checked"


def verify(judge: Judge, result: Result, job: CompileJob | None = None) -> Result:
    """Also gives the binary the IR that a GPU run is judged by."""
    session, launch = judge.session, result.cell.launch
    if result.status is not Status.OK or not result.binary or not launch:
        return result
    job = dataclasses.replace(job or session.job(result.cell), generic=True, last_stage="ttgir")
    compiled = attempt(session.lab, session.server, dataclasses.replace(job, keep=("frontend", "ttgir")))
    if not {"frontend", "ttgir"} <= compiled.made.keys() or not launch.calls:
        why = "the release cannot read its own IR back" if launch.calls else "it is never launched with arguments"
        return dataclasses.replace(result, reason=f"undecided: {why}")
    result = with_ir(session, result, compiled)
    verdicts = [_on_call(judge, result, call, job, compiled.steps) for call in launch.calls]
    worst = min(verdicts, key=lambda each: (each["verified"] is not False, each["verified"] is True))
    return dataclasses.replace(result, **worst)


def with_ir(session: Session, result: Result, compiled: Attempt) -> Result:
    """`compiled` has kept the front end's IR and the TTGIR, in generic form."""
    assert result.binary
    path, version = session.lab.once(("ptxas", result.cell.key[:2]), lambda: session.host.ptxas(session.arch), True)
    front, final = compiled.made["frontend"], compiled.made["ttgir"]
    binary = dataclasses.replace(result.binary, reference=front, ttgir=final, ptxas=version, ptxas_path=path)
    return dataclasses.replace(result, binary=binary)


def _on_call(judge: Judge, result: Result, call: Call, job: CompileJob, steps: list[Step]) -> dict[str, Any]:
    references, binary, launch = References.of(judge.lab), result.binary, result.cell.launch
    assert binary and binary.reference and binary.ttgir and launch
    try:
        reference = references.reference(binary.reference, launch, call)
    except Undecidable as error:
        true_inputs = all(is_computed(origin) for buffer in call.buffers for origin in buffer.origins)
        blame = "the kernel is wrong: " if isinstance(error, OutOfBounds) and true_inputs else ""
        return {"verified": None, "reason": f"undecided: {blame}{error}", "location": error.location}
    final = references.judge_ir(reference, binary.ttgir)
    if final.undecided:
        return {"verified": None, "reason": f"undecided after the passes: {final.undecided}"}
    if final.right:
        return {
            "verified": True,
            "reason": f"the IR after the passes agrees with the reference {reference}; {UNCHECKED}",
        }
    return {
        "status": Status.WRONG_RESULT,
        "verified": False,
        "reason": f"the reference was required {reference}",
        **_blame(judge, result, reference, final, job, steps),
    }


def _blame(
    judge: Judge, result: Result, reference: Evaluation, final: Comparison, job: CompileJob, steps: list[Step]
) -> dict[str, Any]:
    """Bisects for a pass whose input is right and whose output is wrong."""
    session, binary = judge.session, result.binary
    assert binary and binary.reference and binary.ttgir
    passes = [step for step in steps if step.name]
    right, wrong = (0, binary.reference), (len(passes), binary.ttgir, final)  # Each as the input of the nth pass.
    open_places = list(range(1, len(passes)))
    while open_places := [place for place in open_places if right[0] < place < wrong[0]]:
        place = open_places.pop(len(open_places) // 2)
        ir = _input_of(session, job, passes[place])
        found = References.of(judge.lab).judge_ir(reference, ir) if ir else None
        if ir and found and found.right:
            right = place, ir
        elif ir and found and found.wrong:
            wrong = place, ir, found
    assert wrong[2].wrong
    seen = {"error": wrong[2].wrong[1].in_argument(wrong[2].wrong[0])}
    if wrong[0] - right[0] > 1:
        between = f"{passes[right[0]]} to {passes[wrong[0] - 1]}"
        return {**seen, "message": f"one of the passes from {between} changes the result: {wrong[2]}"}
    guilty = passes[right[0]]
    changes = {**seen, "guilty": guilty.name, "step": guilty, "message": f"the pass changes the result: {wrong[2]}"}
    if judge.explain:
        plain = dataclasses.replace(job, generic=False)
        sides = [_input_of(session, plain, guilty), _output_of(session, plain, passes, wrong[0])]
        changes |= {
            name: judge.save(result, blob, "mlir") for name, blob in zip(("saved_ir", "saved_output"), sides) if blob
        }
    return changes


def _input_of(session: Session, job: CompileJob, step: Step) -> str | None:
    return attempt(
        session.lab, session.server, dataclasses.replace(job, input_of=step.index, last_step=step.index - 1)
    ).input


def _output_of(session: Session, job: CompileJob, passes: list[Step], place: int) -> str | None:
    if place < len(passes):
        return _input_of(session, job, passes[place])
    return attempt(session.lab, session.server, dataclasses.replace(job, keep=("ttgir",))).made.get("ttgir")
