"""Judges a run by the reference, and says whose fault a wrong one is: a pass's, the lowering's or ptxas's."""

from __future__ import annotations

import dataclasses
import math
import re

from passlab.judge.device.assemblers import with_alternatives
from passlab.judge.device.calls import SharedCall
from passlab.judge.device.opinions import Opinion, Right, Unsure, Wrong
from passlab.judge.device.runner import Replayer
from passlab.judge.ownership import own_mistake
from passlab.model.compiled import LOWERING_PASS, Alternative
from passlab.model.doubts import Doubt
from passlab.model.launch import Call
from passlab.model.obstacles import DeviceError, Fault
from passlab.model.outcome import Result
from passlab.model.problems import Suspect, Unsteady, WrongBinary
from passlab.model.reasons import ReferenceUndecided, RunAgrees
from passlab.model.target import route
from passlab.reference.evaluate import Evaluation
from passlab.reference.numbers import Undecidable
from passlab.session.references import References

_REPEATS = 10  # Of a cell that differs, to tell a race from a steady error.


def by_reference(shared: SharedCall, result: Result, replayer: Replayer) -> Opinion | None:
    """None where the call has no reference."""
    references, binary, launch = References.of(replayer.lab), result.binary, result.cell.launch
    run = shared.runs[result.cell.key]
    if not (binary and binary.reference and launch and run.outputs):
        return None
    try:
        reference = references.reference(binary.reference, launch, shared.call)
    except Undecidable:
        return None
    comparison = references.compare_run(reference, run.outputs, binary.ttgir)
    if comparison.right and not run.steady and reference.precision.exact:
        return Wrong(Unsteady(mismatch=None))
    if comparison.right:
        return Right(RunAgrees(reference.tolerance))
    if comparison.doubt:  # A vote must not convict a binary of what the reference allows.
        return Unsure(ReferenceUndecided(comparison.doubt, kernel_is_wrong=False))
    mismatch = comparison.mismatch
    assert mismatch
    if not replayer.run(result, shared.call, _REPEATS).steady:
        return Wrong(Unsteady(mismatch), error=mismatch.elements)
    suspect, assemblers = _suspect(result, shared.call, reference, replayer)
    guilty = {Suspect.GUILTY_PASS: result.guilty, Suspect.PTXAS: "ptxas", Suspect.LOWERING: LOWERING_PASS}.get(suspect)
    return Wrong(WrongBinary(suspect, mismatch, _REPEATS, binary.ptxas, assemblers), guilty, mismatch.elements)


def mistake_behind(fault: Fault, result: Result, call: Call, replayer: Replayer) -> Doubt | None:
    binary, launch = result.binary, result.cell.launch
    if not (binary and binary.reference and launch and call.has_data):
        return None
    is_of_addresses = isinstance(fault, DeviceError) and bool(re.search("address|memory access", fault.error))
    try:
        reference = References.of(replayer.lab).reference(binary.reference, launch, call)
    except Undecidable as error:
        return own_mistake(None, error.doubt, is_of_addresses)
    return own_mistake(reference, None, is_of_addresses)


def _suspect(
    result: Result, call: Call, reference: Evaluation, replayer: Replayer
) -> tuple[Suspect, tuple[Alternative, ...]]:
    """Rules out the stages in turn. It also gives the assemblers that the answer rests on."""
    references, binary = References.of(replayer.lab), result.binary
    assert binary
    final_ttgir = references.compare_ir(reference, binary.ttgir) if binary.ttgir else None
    if final_ttgir and final_ttgir.mismatch:
        return Suspect.GUILTY_PASS if result.guilty else Suspect.SOME_PASS, ()
    if reference.false_hint:
        return Suspect.FALSE_HINT, ()
    if route(result.cell.arch, replayer.runner.device.arch) == "ptx":
        return Suspect.DRIVER_OR_EARLIER, ()
    is_right = _with_other_assemblers(result, call, reference, replayer)
    if not is_right:
        return Suspect.PTXAS_OR_EARLIER, ()
    if right_with := tuple(assembler for assembler, right in is_right.items() if right):
        # Blocks that miss a barrier can lose the race in the same way every time.
        return Suspect.PTXAS_OR_CLUSTER_RACE if math.prod(binary.cluster) > 1 else Suspect.PTXAS, right_with
    passes_are_right = final_ttgir and final_ttgir.leaves_no_excuse
    return Suspect.LOWERING if passes_are_right else Suspect.PASSES_OR_LOWERING, tuple(is_right)


def _with_other_assemblers(
    result: Result, call: Call, reference: Evaluation, replayer: Replayer
) -> dict[Alternative, bool]:
    """Whether the same PTX is right, for each assembler whose binary could be judged."""
    assert result.binary
    binary, is_right = with_alternatives(replayer.lab, result.binary), {}
    for assembler in binary.alternatives:
        twin = dataclasses.replace(result, binary=dataclasses.replace(binary, cubin=assembler.cubin))
        if outputs := replayer.run(twin, call).outputs:
            comparison = References.of(replayer.lab).compare_run(reference, outputs, binary.ttgir)
            if not comparison.doubt:
                is_right[assembler] = comparison.right
    return is_right
