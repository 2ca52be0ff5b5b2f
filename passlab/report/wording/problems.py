"""A result's `message`."""

from __future__ import annotations

from passlab.model import problems
from passlab.model.difference import Mismatch
from passlab.model.doubts import Licence
from passlab.model.emulation import HazardKind, Owner
from passlab.model.launch import Scalar
from passlab.model.outcome import Result
from passlab.model.problems import NoLaunch, Problem, Suspect, Unexplained
from passlab.model.violations import Specialization, StaleArgument
from passlab.model.worded import Worded
from passlab.report.wording.defects import defect_words
from passlab.report.wording.doubts import doubt_words
from passlab.report.wording.emulation import hazard_words
from passlab.report.wording.obstacles import fault_words
from passlab.report.wording.stops import exception_words, stop_words
from passlab.report.words import at_line, listing

_PLAIN = {
    NoLaunch.IN_SCRIPT: "the script launches no Triton kernel",
    NoLaunch.LIKE_THIS_ONE: "the script does not reach this launch",
    NoLaunch.NO_KERNEL: "this IR is no kernel (one public function that returns nothing); name the passes to run",
    Unexplained.OUT_OF_MEMORY: "ran out of memory (--memory raises the limit)",
    Unexplained.PASS_CRASHED: (
        "Failures have been detected while processing an MLIR pass pipeline (the pass crashed and gave no cause)"
    ),
}
_SUSPECTS = {
    Suspect.GUILTY_PASS: "the pass changes the result",
    Suspect.SOME_PASS: "a pass changes the result",
    Suspect.FALSE_HINT: "wrong, and a tl.multiple_of, max_contiguous or max_constancy is false for this call",
    Suspect.DRIVER_OR_EARLIER: "wrong through its PTX, where the driver is the assembler",
    Suspect.PTXAS_OR_EARLIER: "wrong, and no other assembler could be tried",
    Suspect.PTXAS: "ptxas {ptxas} miscompiles it; the same PTX is right with {any} (fix: {settings})",
    Suspect.PTXAS_OR_CLUSTER_RACE: "ptxas or a race between the blocks of a cluster, since it is right with {any}",
    Suspect.PASSES_OR_LOWERING: "the passes or the lowering are wrong, not ptxas: it is also wrong with {all}",
    Suspect.LOWERING: "the lowering to PTX is wrong: the final TTGIR is right, and the PTX is also wrong with {all}",
}
_SPECIALISED = {
    Specialization.SCALAR: "a scalar of type {type}",
    Specialization.ELEMENT_TYPE: "of type {type}",
    Specialization.ALIGNMENT: "aligned to 16 bytes",
    Specialization.CONSTANT: "{constant}",
    Specialization.RANGE: "of type {type}",
    Specialization.DIVISIBILITY: "a multiple of 16",
}
_LICENCES = {
    Licence.ANY_ORDER: "lets a reshape reorder a tensor that is paired with another",
    Licence.FALSE_HINT: "gives a tensor a hint that is false of it",
}
_OWNERS = {
    Owner.KERNEL: "It is the kernel's own",
    Owner.COMPILER: "The compiler brought it in",
    Owner.EITHER: "It may be the kernel's own or the compiler's",
}
_IN_PLACE = (
    "The kernel makes both accesses at one position of its tile, which the compiler's layouts give to several threads; "
    "tl.debug_barrier() between them orders them"
)
_CHECK_WIDTH = 200


def message_of(result: Result) -> str | None:
    return problem_words(result.message) if result.message else None


def problem_words(problem: Problem) -> str:
    match problem:
        case Worded(text) | problems.Quoted(text) | problems.CannotTry(text):
            return text
        case NoLaunch() | Unexplained():
            return _PLAIN[problem]
        case problems.ScriptStopped(stop):
            return stop_words(stop)
        case problems.UnknownArch(arch):
            return f"this release does not know {arch}"
        case problems.IrIsForArch(arch):
            return f"this TTGIR was made for {arch}"
        case problems.FailsOffTarget(made_for, said):
            failure = f"its failure here may be no bug ({said})" if said else "its failure here may be no bug"
            return f"this TTIR was made for {made_for or 'another target'}, so {failure}; the script would tell"
        case problems.IrIsForWarps(num_warps):
            return f"the layouts of this TTGIR are for {num_warps} warps"
        case problems.NoSuchStage(stage):
            cause = (
                "it starts from TTGIR" if stage == "ttir" else "that is another maker's, and --arch chooses the target"
            )
            return f"it has no {stage} stage: {cause}"
        case problems.NoSuchPass(name):
            return f"{name} is not among its passes, which `passlab passes` lists"
        case problems.NotNvidia(arch):
            return f"the script compiles it for {arch}, and passlab compiles only for NVIDIA's and AMD's targets"
        case problems.GridTooLarge(axis, blocks, limit):
            return (
                f"the driver refuses the launch: axis {axis} of the grid has {blocks} blocks, and the most is {limit}"
            )
        case problems.TooManyToCooperate(blocks):
            return f"CUDA refuses the launch: no GPU holds all {blocks} blocks of a cooperative grid at once"
        case problems.UnevenCluster(num_ctas):
            return f"num_ctas must be a power of two, and is {num_ctas}"
        case problems.HostPointer(argument):
            return f"Triton refuses the launch: {argument} is a CPU tensor, which a GPU cannot reach"
        case problems.NoAllocator():
            return "Triton refuses the launch: the kernel needs scratch memory, and triton.set_allocator was not called"
        case problems.CudaRefuses(error):
            return f"CUDA refuses the launch: {error}"
        case problems.EndedSilently(ending):
            return f"the compiler ended with {ending} and no message"
        case problems.StillCompiling(seconds):
            return f"still compiling after {seconds:g} s"
        case problems.TooMuchSharedMemory(needed, arch, limit):
            return f"needs {needed} bytes of shared memory; {arch} has {limit}"
        case problems.TooManyThreads(needed, limit):
            return f"needs {needed} threads in a block; a GPU has {limit}"
        case problems.TooManyRegisters(registers, threads, limit):
            return f"needs {registers} registers in each of {threads} threads; a GPU has them for {limit} threads"
        case problems.TooMuchTensorMemory(needed, limit):
            return f"needs {needed} columns of tensor memory; the GPU has {limit}"
        case problems.StrayAccess():
            return _stray_access(problem)
        case problems.FrontEndsDisagree(rival, mismatch, rival_is_right):
            which = "where the script's own check passes" if rival_is_right else "and nothing says which is right"
            return f"its front end disagrees with that of {rival}, {which}: {_mismatch(mismatch)}"
        case problems.StaleHandle(stale, seen):
            shown = f"{_faulted(seen)}; " if seen else ""
            return f"{shown}a handle is launched against its specialisation: {_stale(stale)}"
        case problems.PassChangesResult(mismatch):
            return f"the pass changes the result: {_mismatch(mismatch)}"
        case problems.PassRangeChangesResult(first, last, mismatch):
            return f"one of the passes from {first} to {last} changes the result: {_mismatch(mismatch)}"
        case problems.KnownMiscompile(defect):
            return f"known miscompile, found in the IR and not by running: {defect_words(defect)}"
        case problems.Faulted():
            return _faulted(problem)
        case problems.Hazardous():
            return _hazardous(problem)
        case problems.WrongPtx():
            return _wrong_ptx(problem)
        case problems.BreaksDefinition(0):
            return "on the emulator the stored result is right, but another thread's copy of an element is wrong"
        case problems.BreaksDefinition(wrong, total):
            return f"on the emulator {wrong} of the result's {total} elements are wrong"
        case problems.WrongBinary():
            return _wrong_binary(problem)
        case problems.Unsteady():
            return _unsteady(problem)
        case problems.Outvoted(majority, mismatch):
            return f"differs from {majority} other cells: {_mismatch(mismatch)}"
        case problems.Tied(rival, mismatch):
            return f"disagrees with {rival}, and nothing says which is right: {_mismatch(mismatch)}"
        case problems.CheckFails():
            return _check_fails(problem)


def _mismatch(mismatch: Mismatch) -> str:
    difference = mismatch.difference
    first = (
        f"[{', '.join(map(str, difference.index))}] is {_number(difference.found)}, not {_number(difference.expected)}"
    )
    return f"in {mismatch.argument}, {difference.count} of {difference.total} elements differ; {first}"


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e9 <= abs(value) < 2**53 and value % 1 == 0 else f"{value:.9g}"


def _stray_access(stray: problems.StrayAccess) -> str:
    if stray.is_sign_extended:
        return f"{doubt_words(stray.access)}, since this front end sign-extends an unsigned offset; cast it to tl.int64"
    who = f"one of the passes from {stray.first} to {stray.last}" if stray.first else "a pass"
    who = "the pass" if stray.first and stray.first == stray.last else who
    return f"{who} brings in an access that the kernel does not make: {doubt_words(stray.access)}"


def _stale(stale: StaleArgument) -> str:
    parameter, argument = stale.parameter, stale.argument
    given = f"is {argument.value}" if isinstance(argument, Scalar) else "is not"
    wanted = _SPECIALISED[stale.broken].format(type=parameter.type, constant=parameter.constant)
    return f"it was compiled for {parameter.name} being {wanted}, and {parameter.name} {given}"


def _faulted(faulted: problems.Faulted) -> str:
    access = f" ({faulted.access})" if faulted.access else ""
    call = f", in the call{at_line(faulted.call)}" if faulted.call else ""
    cause = f"; the kernel's own mistake may be the cause: {doubt_words(faulted.cause)}" if faulted.cause else ""
    return fault_words(faulted.fault) + access + call + cause


def _hazardous(found: problems.Hazardous) -> str:
    hazard = found.hazard
    others = f" (one of {found.other_suspects + 1} suspects)" if found.other_suspects else ""
    shown = "other leftovers there give" if hazard.kind is HazardKind.UNWRITTEN else "another order gives"
    mended = "; ptxas often adds such a wait itself" if hazard.place is None else ""
    whose = _IN_PLACE if found.is_in_place else _OWNERS[found.owner]
    return f"{hazard_words(hazard)}{others}; on the emulator, {shown} another result{mended}. {whose}"


def _wrong_ptx(wrong: problems.WrongPtx) -> str:
    if wrong.false_hint:
        whose = f"the PTX is wrong on the emulator, and {doubt_words(wrong.false_hint)}"
    elif wrong.licence:
        whose = f"the pass {_LICENCES[wrong.licence]}, and the PTX is wrong on the emulator"
    elif wrong.passes_are_right:
        whose = "the lowering to PTX is wrong: the final TTGIR is right, and the PTX is wrong on the emulator"
    else:
        whose = "the passes or the lowering are wrong, not ptxas: the PTX is wrong on the emulator"
    return f"{whose}: {_mismatch(wrong.mismatch)}"


def _wrong_binary(wrong: problems.WrongBinary) -> str:
    names, settings = [each.name for each in wrong.assemblers], [each.setting for each in wrong.assemblers]
    whose = _SUSPECTS[wrong.suspect].format(
        ptxas=wrong.ptxas, any=listing(names, "or"), all=listing(names), settings=listing(settings, "or")
    )
    return f"{whose}: {_mismatch(wrong.mismatch)}, alike in {wrong.runs} runs"


def _unsteady(unsteady: problems.Unsteady) -> str:
    causes = "a race, in the compiled code or between the kernel's own threads, or a bug of ptxas"
    if unsteady.mismatch is None:
        return f"right in its first run, but not the same in the next: {causes}"
    return f"wrong, and differently from run to run: {causes}; {_mismatch(unsteady.mismatch)}"


def _check_fails(check: problems.CheckFails) -> str:
    doubt = "; an earlier launch may be the cause" if check.earlier_launch_may_be_cause else ""
    detail = " ".join(exception_words(check.stop).split())[:_CHECK_WIDTH]
    message = f"the script's own check fails{at_line(check.stop.location)}{doubt}: {detail}"
    if check.reference_agrees:
        message += ". The reference gives the same result, so the kernel is wrong, or that check, or the front end"
    return message
