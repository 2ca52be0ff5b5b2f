"""When two failures are the same: if they have one status, one pass and one symptom, up to types and numbers."""

from __future__ import annotations

import re
from typing import NamedTuple

from passlab.model import problems
from passlab.model.emulation import MachineFault
from passlab.model.obstacles import DeviceError
from passlab.model.problems import Problem, Suspect, Unexplained
from passlab.model.status import Status
from passlab.model.worded import Symptom, Worded

QUOTED, PASS_CRASHED, ENDED_SILENTLY = "quoted", "pass_crashed", "ended_silently"
KNOWN_MISCOMPILE, STALE_HANDLE = "known_miscompile", "stale_handle"
HAZARD, EMULATED_FAULT = "hazard", "emulated_fault"
CHECK_FAILS = Symptom("check_fails")
_ANY_BAD_INDEX = r"idx < size\(\)|Invalid index"  # Assertions of LLVM's containers.
_SUSPECTS = {
    Suspect.GUILTY_PASS: "pass",
    Suspect.SOME_PASS: "pass",
    Suspect.FALSE_HINT: "false_hint",
    Suspect.DRIVER_OR_EARLIER: "wrong_through_ptx",
    Suspect.PTXAS_OR_EARLIER: "no_other_assembler",
    Suspect.PTXAS: "ptxas",
    Suspect.PTXAS_OR_CLUSTER_RACE: "ptxas_or_cluster_race",
    Suspect.PASSES_OR_LOWERING: "passes_or_lowering",
    Suspect.LOWERING: "lowering",
}


class Signature(NamedTuple):
    status: Status
    guilty: str | None
    gist: str


def signature(status: Status, guilty: str | None, symptom: Symptom | None) -> Signature:
    if symptom is None or (status is Status.WRONG_RESULT and guilty):  # Whatever showed it, the culprit is the same.
        return Signature(status, guilty, "")
    gist = normalise(symptom.quote)
    return Signature(status, guilty, gist if symptom.kind == QUOTED else f"{symptom.kind}: {gist}")


def is_vague(status: Status, symptom: Symptom | None) -> bool:
    """Whether many bugs could fail so."""
    if status.shows_in_running or symptom is None:
        return status.shows_in_running
    return symptom.kind in (ENDED_SILENTLY, PASS_CRASHED) or re.search(_ANY_BAD_INDEX, symptom.quote) is not None


def symptom_of(problem: Problem) -> Symptom:
    """What a run computed, and where it was called, vary with the case, so they are no part of it."""
    match problem:
        case Worded(text, symptom):
            return symptom or Symptom(QUOTED, text)
        case problems.Quoted(text) | problems.Faulted(fault=DeviceError(text)):
            return Symptom(QUOTED, text)
        case problems.Faulted(fault=MachineFault(trouble)):
            return Symptom(EMULATED_FAULT, trouble.name.lower())
        case problems.Hazardous(hazard):
            return Symptom(HAZARD, hazard.kind.value)
        case problems.WrongPtx(_, passes_are_right, false_hint):
            suspect = Suspect.LOWERING if passes_are_right else Suspect.PASSES_OR_LOWERING
            return Symptom(_SUSPECTS[Suspect.FALSE_HINT if false_hint else suspect])
        case problems.BreaksDefinition(wrong):
            return Symptom(_SUSPECTS[Suspect.LOWERING] if wrong else "wrong_copy")
        case problems.Faulted():
            return Symptom("hang")
        case problems.NoLaunch():
            return Symptom("no_launch", problem.name.lower())
        case problems.ScriptStopped(stop):
            return Symptom("script_stopped", f"{stop.exception}: {stop.text}".splitlines()[0])
        case problems.CannotTry():
            return Symptom("cannot_try")
        case problems.UnknownArch(arch):
            return Symptom("unknown_arch", str(arch))
        case problems.IrIsForArch(arch):
            return Symptom("ir_is_for_arch", str(arch))
        case problems.FailsOffTarget(_, said):
            return Symptom("fails_off_target", normalise(said))
        case problems.IrIsForWarps():
            return Symptom("ir_is_for_warps")
        case problems.NoSuchStage(stage):
            return Symptom("no_such_stage", stage)
        case problems.NoSuchPass(name):
            return Symptom("no_such_stage", name)
        case problems.NotNvidia(arch):
            return Symptom("not_nvidia", str(arch))
        case problems.GridTooLarge() | problems.TooManyToCooperate():
            return Symptom("grid_too_large")
        case problems.UnevenCluster():
            return Symptom("uneven_cluster")
        case problems.HostPointer(argument):
            return Symptom("host_pointer", argument)
        case problems.NoAllocator():
            return Symptom("no_allocator")
        case problems.CudaRefuses(error):
            return Symptom(QUOTED, error)
        case Unexplained.OUT_OF_MEMORY:
            return Symptom("out_of_memory")
        case Unexplained.PASS_CRASHED:
            return Symptom(PASS_CRASHED)
        case problems.EndedSilently(ending):
            return Symptom(ENDED_SILENTLY, ending)
        case problems.StillCompiling():
            return Symptom("still_compiling")
        case problems.TooMuchSharedMemory(arch=arch):
            return Symptom("shared_memory", str(arch))
        case problems.TooManyThreads():
            return Symptom("threads")
        case problems.TooManyRegisters():
            return Symptom("registers")
        case problems.TooMuchTensorMemory():
            return Symptom("tensor_memory")
        case problems.StrayAccess():
            return Symptom("stray_access")
        case problems.FrontEndsDisagree():
            return Symptom("front_ends_disagree")
        case problems.StaleHandle(stale, seen):
            return symptom_of(seen) if seen else Symptom(STALE_HANDLE, stale.parameter.name)
        case problems.PassChangesResult():
            return Symptom("pass")
        case problems.PassRangeChangesResult(first, last):
            return Symptom("pass_range", f"{first} {last}")
        case problems.KnownMiscompile():
            return Symptom(KNOWN_MISCOMPILE)
        case problems.WrongBinary(suspect):
            return Symptom(_SUSPECTS[suspect])
        case problems.Unsteady(mismatch):
            return Symptom("wrong_and_unsteady" if mismatch else "unsteady")
        case problems.Outvoted():
            return Symptom("outvoted")
        case problems.Tied():
            return Symptom("tied")
        case problems.CheckFails():
            return CHECK_FAILS


def normalise(message: str) -> str:
    """Drops what changes with the size and spelling of a case: types, value names, numbers and spacing."""
    text = re.sub(r"'(?:tensor<|vector<|!|[if]\d|bf16)[^']*'", "'T'", message)
    text = re.sub(r"(?:tensor|vector|![\w.]+|#[\w.]+)<.*>", "T", text)
    text = re.sub(r"%\w+|\b0x[0-9a-f]+\b|(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", "N", text)
    text = re.sub(r"N(?:, N)+", "N", text)
    return " ".join(text.split())


def says_again(log: str | None, complaint: str) -> bool:
    """Whether the compiler's output has that complaint of another run's, but for numbers and types."""
    return any(normalise(complaint) in normalise(line) for line in (log or "").splitlines())
