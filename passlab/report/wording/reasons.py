"""A result's `reason`."""

from __future__ import annotations

from passlab.model import reasons
from passlab.model.difference import Tolerance
from passlab.model.doubts import Doubt
from passlab.model.emulation import Hazard, HazardKind, MachineFault, Site
from passlab.model.launch import StandInUsed
from passlab.model.obstacles import Obstacle
from passlab.model.reasons import Judged, Reason, Unjudged
from passlab.model.worded import Worded
from passlab.report.wording.doubts import doubt_words
from passlab.report.wording.emulation import hazard_words, place_words, site_words
from passlab.report.wording.obstacles import fault_words, obstacle_words
from passlab.report.wording.stand_ins import stand_in_words
from passlab.report.wording.tolerances import tolerance_words
from passlab.report.words import counted

_PLAIN = {
    Unjudged.NOT_ASKED: "not run",
    Unjudged.NO_GPU: "not run: no GPU",
    Unjudged.COPIES_NOT_CHECKED: "undecided: what is stored is right, but the check of its copies does not compile",
    Unjudged.UNSETTLED: "undecided: nothing orders two accesses, and other orders cannot show whether that does harm",
    Unjudged.IR_NOT_READ_BACK: "undecided: the release cannot read its own IR back",
    Unjudged.NEVER_CALLED: "undecided: it is never launched with arguments",
    Unjudged.OVERRIDDEN: "undecided: the script replaces its IR, so its source does not say what is right",
    Unjudged.FOUND_WITHOUT_RUNNING: "the fault was found without judging results",
    Unjudged.UNSTEADY: "its results differ from run to run, so it is not judged by comparison",
    Unjudged.NO_OTHER_BINARY: "no other binary to compare it with",
    Unjudged.ORDER_DEPENDENT: "cells differ, but the result depends on the order of programs, so none is judged",
    Unjudged.NOTHING_CHECKS: "ran, but nothing checks its results",
    Unjudged.IN_A_FAILED_RUN: "the script's check failed in a run that used it",
    Judged.FAULTED: "it faulted",
    Judged.WRONG_ON_DEVICE: "judged on the GPU",
    Judged.BY_ANOTHER_FRONT_END: "the reference's result differs between the releases",
    Judged.STRAYS_BY_THE_FRONT_END: "the front end's IR was evaluated, with its unsigned offsets extended both ways",
    Judged.STRAYS_AFTER_PASSES: "the IR after the passes was evaluated",
    Judged.ON_EMULATOR: "its PTX was run on the emulator",
    Judged.CHECK_FAILED: "checked",
    Judged.CHECK_PASSED: "the script's own check passes",
}
_UNCOMPUTED = {
    reasons.Uncomputed.BY_A_KERNEL: "a kernel whose output was not computed may have written it",
    reasons.Uncomputed.TOO_COSTLY: "it was too costly to compute, given to a refused launch, or sent by a process",
    reasons.Uncomputed.NEVER_WRITTEN: "the kernel reads it as torch.empty left it, which on a GPU may be anything",
}


def reason_words(reason: Reason) -> str:
    match reason:
        case Worded(text):
            return text
        case Unjudged() | Judged():
            return _PLAIN[reason]
        case reasons.ReferenceUndecided(doubt, kernel_is_wrong, was_emulated):
            emulated = " (the emulator ran its PTX, and met no fault or hazard)" if was_emulated else ""
            return f"undecided: {'the kernel is wrong: ' if kernel_is_wrong else ''}{doubt_words(doubt)}{emulated}"
        case reasons.UndecidedAfterPasses(doubt):
            return f"undecided after the passes: {doubt_words(doubt)}"
        case reasons.PassesAgree(tolerance, varied):
            unchecked = "the lowering and the assembler were not checked"
            return f"the IR after the passes agrees with the reference {_within(tolerance, varied)}; {unchecked}"
        case reasons.AgreesOnPoorInputs(why, differs_when_varied=True):
            advice = "with varied values it differs from the reference, so run it on random inputs"
            return f"undecided: {_poor_inputs(why)}; {advice}"
        case reasons.AgreesOnPoorInputs(why):
            return f"undecided: no fault shows, but {_poor_inputs(why)}"
        case reasons.UndecidedOnMadeUpInputs(why, doubt):
            return f"undecided: {_poor_inputs(why)}; with that, {doubt_words(doubt)}"
        case reasons.PassesDisagree(tolerance):
            return f"the reference was required {tolerance_words(tolerance)}"
        case reasons.NotRun(obstacle):
            return f"not run: {obstacle_words(obstacle)}"
        case reasons.RunAgrees(tolerance, check_passes, varied):
            return f"agrees with the reference {_within(tolerance, varied)}{_and_check(check_passes)}"
        case reasons.OnlyCheckPasses(unjudged, calls):
            return f"{_PLAIN[Judged.CHECK_PASSED]}, and nothing else could judge {unjudged} of its {calls} calls"
        case reasons.BinariesAgree(relative, others, check_passes):
            within = f"within {relative:g}" if relative else "exactly"
            binaries = "binary" if others == 1 else "binaries"
            return f"agrees {within} with {others} other {binaries}{_and_check(check_passes)}"
        case reasons.FaultsOnlyApart(fault):
            return f"ran in the script, but not apart from it: {fault_words(fault)}"
        case reasons.PtxAgrees(tolerance, varied, harmless):
            conflicts = f"; {counted(harmless, 'pair')} of accesses that no barrier orders did no harm in other orders"
            agrees = f"the PTX agrees with the reference on the emulator {_within(tolerance, varied)}"
            return f"{agrees}{conflicts if harmless else ''}; ptxas was not checked"
        case reasons.PtxUndecided(earlier, why):
            return f"{reason_words(earlier)}; the PTX is undecided: {_ptx_doubt(why)}"
        case reasons.UncomputedInputs(fault, hazard):
            what = fault_words(fault) if fault else hazard_words(hazard) if hazard else "cells differ"
            return f"{what}, but on inputs that were never computed, so it is not judged"
        case reasons.FewIntegersDiffer(argument):
            return f"a few integers of {argument} differ between cells, as rounding can explain"


def _ptx_doubt(why: reasons.PtxDoubt) -> str:
    match why:
        case Hazard(HazardKind.RACE, place, Site() as first, second):
            accesses = f"{site_words(first)} and {site_words(second)}"
            harm = "atomics may, or it may do no harm" if why.is_in_global_memory else "no order is shown to be wrong"
            return f"no barrier orders {accesses}, on {place_words(place)}; {harm}"
        case Hazard():
            return f"the emulator met {hazard_words(why)}, and cannot tell whether that can make a right result wrong"
        case MachineFault():
            return f"the emulator met {fault_words(why)}, which may follow from an undefined value"
        case reasons.UncomputedInputs():
            return reason_words(why)
    return obstacle_words(why) if isinstance(why, Obstacle) else doubt_words(why)


def _within(tolerance: Tolerance, varied: bool) -> str:
    return tolerance_words(tolerance) + (", also with random values where its own could hide a fault" if varied else "")


def _and_check(passes: bool) -> str:
    return f"; {_PLAIN[Judged.CHECK_PASSED]}" if passes else ""


def _poor_inputs(why: reasons.MadeUpInput | StandInUsed | Doubt) -> str:
    match why:
        case reasons.MadeUpInput(argument, source):
            return f"{argument} is made up: {_UNCOMPUTED[source]}"
        case StandInUsed():
            return f"before the call {stand_in_words(why)}"
        case _:
            return doubt_words(why)
