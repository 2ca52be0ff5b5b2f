"""A result's `reason`."""

from __future__ import annotations

from passlab.model import reasons
from passlab.model.difference import Tolerance
from passlab.model.reasons import Judged, Reason, Unjudged
from passlab.model.worded import Worded
from passlab.report.wording.doubts import doubt_words, fault_words, obstacle_words

_PLAIN = {
    Unjudged.NOT_ASKED: "not run",
    Unjudged.NO_GPU: "not run: no GPU",
    Unjudged.IR_NOT_READ_BACK: "undecided: the release cannot read its own IR back",
    Unjudged.NEVER_CALLED: "undecided: it is never launched with arguments",
    Unjudged.UNSTEADY: "its results differ from run to run, so it is not judged by comparison",
    Unjudged.NO_OTHER_BINARY: "no other binary to compare it with",
    Unjudged.ORDER_DEPENDENT: "cells differ, but the result depends on the order of programs, so none is judged",
    Unjudged.NOTHING_CHECKS: "ran, but nothing checks its results",
    Unjudged.IN_A_FAILED_RUN: "the script's check failed in a run that used it",
    Judged.FAULTED: "it faulted",
    Judged.WRONG_ON_DEVICE: "judged on the GPU",
    Judged.CHECK_FAILED: "checked",
    Judged.CHECK_PASSED: "the script's own check passes",
}


def reason_words(reason: Reason) -> str:
    match reason:
        case Worded(text):
            return text
        case Unjudged() | Judged():
            return _PLAIN[reason]
        case reasons.ReferenceUndecided(doubt, kernel_is_wrong):
            return f"undecided: {'the kernel is wrong: ' if kernel_is_wrong else ''}{doubt_words(doubt)}"
        case reasons.UndecidedAfterPasses(doubt):
            return f"undecided after the passes: {doubt_words(doubt)}"
        case reasons.PassesAgree(tolerance):
            unchecked = "the lowering to PTX and ptxas were not checked"
            return f"the IR after the passes agrees with the reference {_tolerance(tolerance)}; {unchecked}"
        case reasons.PassesDisagree(tolerance):
            return f"the reference was required {_tolerance(tolerance)}"
        case reasons.NotRun(obstacle):
            return f"not run: {obstacle_words(obstacle)}"
        case reasons.RunAgrees(tolerance, check_passes):
            return f"agrees with the reference {_tolerance(tolerance)}{_and_check(check_passes)}"
        case reasons.BinariesAgree(relative, others, check_passes):
            within = f"within {relative:g}" if relative else "exactly"
            binaries = "binary" if others == 1 else "binaries"
            return f"agrees {within} with {others} other {binaries}{_and_check(check_passes)}"
        case reasons.FaultsOnlyApart(fault):
            return f"ran in the script, but not apart from it: {fault_words(fault)}"
        case reasons.UncomputedInputs(fault):
            what = fault_words(fault) if fault else "cells differ"
            return f"{what}, but on inputs that were never computed, so it is not judged"
        case reasons.FewIntegersDiffer(argument):
            return f"a few integers of {argument} differ between cells, as rounding can explain"


def _and_check(passes: bool) -> str:
    return f"; {_PLAIN[Judged.CHECK_PASSED]}" if passes else ""


def _tolerance(tolerance: Tolerance) -> str:
    sums = f", sums of {tolerance.longest_sum}" if tolerance.longest_sum > 1 else ""
    within = f"within {tolerance.relative:.2g} ({tolerance.coarsest}{sums})" if tolerance.coarsest else "exactly"
    is_sample = tolerance.programs_run < tolerance.programs
    return f"{within}, on {tolerance.programs_run} of {tolerance.programs} programs" if is_sample else within
