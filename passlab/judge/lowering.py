"""The third rung, where there is no GPU: the PTX, run on the emulator, must compute what the front end's IR does.

A fault or a hazard counts even where the reference has no answer, if the call's inputs are true. ptxas is never judged.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from passlab.judge.device.emulator import EmulatorRunner
from passlab.judge.inputs import Agreement, is_weak, made_up_input, weigh_agreement
from passlab.judge.ops.blame import blame_op
from passlab.judge.ownership import owner_of_fault, owner_of_hazard, positions_in_tiles
from passlab.judge.passes import with_misleading_pass
from passlab.judge.restating import with_stale_handle
from passlab.model.compiled import LOWERING_PASS
from passlab.model.doubts import Doubt, OutOfBounds, Race, Unmodelled
from passlab.model.emulation import Emulation, HazardKind, MachineFault, Owner, Positions, Witness
from passlab.model.jobs import Replayed, ReplayJob
from passlab.model.launch import Call
from passlab.model.obstacles import CannotRun
from passlab.model.outcome import Result
from passlab.model.problems import Faulted, Hazardous, Problem, WrongPtx
from passlab.model.reasons import (
    Judged,
    PassesAgree,
    PtxAgrees,
    PtxDoubt,
    PtxUndecided,
    Reason,
    ReferenceUndecided,
    UncomputedInputs,
    UndecidedAfterPasses,
)
from passlab.model.status import Depth, Status
from passlab.model.target import is_emulated
from passlab.reference.evaluate import Evaluation
from passlab.reference.numbers import Undecidable
from passlab.reference.traits import read_traits
from passlab.session.references import Comparison, References
from passlab.session.session import Session
from passlab.toolchain.lab import Lab

_FULL_CALLS = 4  # A launch with more calls shares out the work of so many.


def can_emulate(result: Result) -> bool:
    binary, launch = result.binary, result.cell.launch
    is_ready = result.status is Status.OK and binary and binary.reference and launch and launch.calls
    return bool(is_ready) and is_emulated(result.cell.arch)


def check_lowering(lab: Lab, result: Result, session: Session | None, explain: bool) -> Result:
    """Judges each call, and keeps the worst. `result` is what the second rung made of the cell.

    With the cell's `session`, it looks for a pass that misled the lowering; and to `explain`, for the guilty op.
    """
    assert result.cell.launch
    judged = []
    for call in result.cell.launch.calls:
        emulated = CallOnEmulator(lab, result, call)
        judged.append(last := emulated.judge())
        if last.status is not Status.OK:
            if session and emulated.reference:
                last = with_misleading_pass(session, last, emulated.reference)
                return with_guilty_op(session, last, emulated.reference) if explain else last
            return last
    return min(judged, key=_worst_first)


def with_guilty_op(session: Session, result: Result, reference: Evaluation) -> Result:
    if with_stale_handle(result).guilty != LOWERING_PASS:
        return result
    session.lab.progress.say(f"looking for the guilty op of {result.cell.kernel} on {result.cell}")
    op = blame_op(session, result, reference)
    return dataclasses.replace(result, op=op, location=op.location or result.location) if op else result


def _worst_first(result: Result) -> tuple[bool, ...]:
    """A call on weak inputs says nothing either way, so it counts only where there is no other."""
    ran_clean = isinstance(result.reason, ReferenceUndecided) and result.reason.was_emulated
    return is_weak(result.reason), bool(result.verified), result.checked_through is Depth.PTX, ran_clean


class CallOnEmulator:
    def __init__(self, lab: Lab, result: Result, call: Call) -> None:
        assert result.binary and result.binary.reference and result.cell.launch
        self.lab, self.result, self.call, self.references = lab, result, call, References.of(lab)
        self.binary, self.ir, self.launch = result.binary, result.binary.reference, result.cell.launch
        self.reference: Evaluation | None = None
        self.doubt: Doubt | None = None  # Why there is no reference.
        try:
            self.reference = self.references.reference(self.ir, self.launch, call)
        except Undecidable as error:
            self.doubt = error.doubt

    def run(self, call: Call, reference: Evaluation | None) -> Replayed:
        job = ReplayJob(
            self.binary,
            self.result.cell.arch,
            self.launch.parameters,
            call,
            repeats=1,
            hang_seconds=self.lab.limits.hang_seconds,
            programs=tuple(reference.programs) if reference and reference.sampled else None,
            share_of_work=min(1.0, _FULL_CALLS / len(self.launch.calls)),
        )
        return EmulatorRunner.of(self.lab).run(job)

    def judge(self) -> Result:
        follows_addresses = self.binary.ttir and read_traits(self.lab.blobs.text(self.binary.ttir)).follows_addresses
        if self.reference is None and (follows_addresses or self.doubt is Unmodelled.ADDRESS_FROM_MEMORY):
            return self._undecided(CannotRun.FOLLOWS_ADDRESSES)
        if not self.call.has_data:
            return self._undecided(CannotRun.INPUTS_NOT_KEPT)
        run = self.run(self.call, self.reference)
        if run.not_run:
            return self._undecided(run.not_run)
        emulation = run.emulation
        assert emulation
        strays = run.fault and isinstance(self.doubt, OutOfBounds)
        if emulation.witnesses and not strays and (verdict := self._with_witnesses(emulation, run)):
            return verdict
        if isinstance(run.fault, MachineFault):
            return self._with_fault(run.fault)
        if emulation.unsettled:
            return self._undecided(emulation.unsettled)
        if self.reference:
            return self._with_outputs(self.reference, run)
        if isinstance(earlier := self.result.reason, ReferenceUndecided) and emulation.programs is None:
            return dataclasses.replace(self.result, reason=dataclasses.replace(earlier, was_emulated=True))
        return self._undecided(self.doubt)

    # What is known of the call, apart from its run.

    @property
    def has_true_inputs(self) -> bool:
        """What the reference followed is sound, whatever it was given; but a race of the kernel's needs real data."""
        if self.reference:
            read = [at for at, buffer in enumerate(self.reference.buffers) if buffer.is_input]
            return not (made_up_input(self.call, read) or self.reference.unwritten_input)
        return not made_up_input(self.call, range(len(self.call.buffers)))

    @property
    def passes_are_right(self) -> bool:
        ttgir = self.binary.ttgir
        return bool(self.reference and ttgir and self.references.compare_ir(self.reference, ttgir).leaves_no_excuse)

    @property
    def manages_shared_memory(self) -> bool:
        """As Gluon and TTGIR can. Otherwise all that lies there, and every wait for it, is the compiler's."""
        text = self.lab.blobs.text(self.ir)
        return ".num-warps" in text and ".local_alloc" in text

    # The verdicts.

    def _with_witnesses(self, emulation: Emulation, run: Replayed) -> Result | None:
        """None if every order that was tried gives a right result."""
        last = emulation.witnesses[-1]
        if run.fault or last.outputs is None or isinstance(self.doubt, Race):
            return self._with_hazard(last)
        if self.reference is None:
            return self._undecided(last.hazard)
        is_in_doubt = False
        for witness in emulation.witnesses:
            other = Replayed(witness.outputs or (), emulation=Emulation(programs=witness.programs))
            comparison = self._compare(self.reference, other)
            if comparison.mismatch:
                return self._with_hazard(witness)
            is_in_doubt |= not comparison.right
        if self._compare(self.reference, run).mismatch:
            return self._with_hazard(last)
        return self._undecided(last.hazard) if is_in_doubt else None

    def _with_hazard(self, witness: Witness) -> Result:
        hazard = witness.hazard
        positions = positions_in_tiles(hazard, self.reference)
        is_concurrent = self.launch.num_ctas > 1 or '"ttg.warp_specialize"' in self.lab.blobs.text(self.ir)
        owner = owner_of_hazard(
            hazard, self.reference, self.doubt, positions, self.manages_shared_memory, is_concurrent
        )
        if owner is None or (owner is not Owner.COMPILER and not self.has_true_inputs):
            return self._undecided(hazard if owner is None else UncomputedInputs(fault=None, hazard=hazard))
        # The passes place waits and fences, and the lowering places barriers.
        is_lowerings = hazard.kind in (HazardKind.RACE, HazardKind.UNWRITTEN)
        problem = Hazardous(hazard, owner, witness.other_suspects, is_in_place=positions is Positions.SAME)
        return self._convict(
            Status.WRONG_RESULT, problem, owner, is_lowerings, hazard=hazard, location=hazard.second.location
        )

    def _with_fault(self, fault: MachineFault) -> Result:
        owner = owner_of_fault(fault, self.reference, self.doubt, self.manages_shared_memory)
        if owner is None or self.call.after or (owner is not Owner.COMPILER and not self.has_true_inputs):
            return self._undecided(fault if owner is None else UncomputedInputs(fault))
        hint = self.reference.false_hint if self.reference else None
        cause = self.doubt if owner is Owner.KERNEL and not isinstance(self.doubt, Unmodelled) else None
        problem = Faulted(fault, None, self.call.location, hint or cause)
        location = fault.site.location or self.result.location
        return self._convict(Status.GPU_FAULT, problem, owner, self.passes_are_right, location=location, verified=None)

    def _with_outputs(self, whole: Evaluation, run: Replayed) -> Result:
        assert run.emulation
        comparison = self._compare(whole, run)
        if comparison.doubt:
            return self._undecided(comparison.doubt)
        if mismatch := comparison.mismatch:
            hint, is_lowerings = whole.false_hint, self.passes_are_right
            problem, owner = WrongPtx(mismatch, is_lowerings, hint), Owner.KERNEL if hint else Owner.COMPILER
            place = hint.location if hint else None
            return self._convict(
                Status.WRONG_RESULT, problem, owner, is_lowerings, error=mismatch.elements, location=place
            )

        def compare_on(other: Evaluation) -> Comparison | None:
            again = self.run(other.task.call, other)
            return self._compare(other, again) if again.outputs else None

        worth = weigh_agreement(self.references, self.ir, self.launch, self.call, compare_on, Depth.PTX)
        if not isinstance(worth, Agreement):
            return self._restated(None, None, worth)
        ran = run.emulation.programs
        tolerance = dataclasses.replace(worth.tolerance, programs_run=len(ran)) if ran else worth.tolerance
        return self._restated(True, Depth.PTX, PtxAgrees(tolerance, worth.varied, run.emulation.harmless))

    def _compare(self, reference: Evaluation, run: Replayed) -> Comparison:
        assert run.emulation
        try:
            if run.emulation.programs is not None and len(run.emulation.programs) < len(reference.programs):
                reference = self.references.on_programs(reference, run.emulation.programs)
        except Undecidable as error:
            return Comparison(doubt=error.doubt)
        return self.references.compare_emulation(reference, run.outputs, self.binary.ttgir)

    def _convict(self, status: Status, problem: Problem, owner: Owner, is_lowerings: bool, **more: Any) -> Result:
        return dataclasses.replace(
            self._restated(False, Depth.PTX, Judged.ON_EMULATOR),
            status=status,
            message=problem,
            guilty=LOWERING_PASS if owner is Owner.COMPILER and is_lowerings else None,
            kernel_is_wrong=owner is Owner.KERNEL,
            **more,
        )

    def _restated(self, verified: bool | None, depth: Depth | None, reason: Reason) -> Result:
        return dataclasses.replace(self.result, verified=verified, checked_through=depth, reason=reason, location=None)

    def _undecided(self, why: PtxDoubt | None) -> Result:
        """What the second rung found stands."""
        earlier = self.result.reason
        if why is None or not isinstance(earlier, (PassesAgree, ReferenceUndecided, UndecidedAfterPasses)):
            return self.result
        if not isinstance(earlier, PassesAgree) and why == earlier.doubt:
            return self.result
        if why in (CannotRun.FOLLOWS_ADDRESSES, CannotRun.INPUTS_NOT_KEPT) and not self.result.verified:
            return self.result
        return dataclasses.replace(self.result, reason=PtxUndecided(earlier, why))
