"""Why a binary was not run, and how a run ended badly."""

from __future__ import annotations

from passlab.model import obstacles
from passlab.model.doubts import Unmodelled
from passlab.model.emulation import CannotEmulate, MachineFault, NotModelled
from passlab.model.obstacles import CannotRun, Fault, Hang, Obstacle
from passlab.report.wording.doubts import doubt_words
from passlab.report.wording.emulation import machine_fault_words

_PLAIN = {
    CannotEmulate.TOO_SLOW: "the emulator ran out of time (--timeout raises the limit)",
    CannotEmulate.TOO_MUCH_MEMORY: "the emulator ran out of memory (--memory raises the limit)",
    CannotEmulate.WAITS_FOR_OTHER_BLOCKS: "its blocks wait for others that the emulator does not run beside them",
    CannotEmulate.TOO_MANY_THREADS: "its grid has over 67 million threads, the most that the emulator tells apart",
    CannotRun.TOO_MUCH_SHARED_MEMORY: "it needs more shared memory than this GPU has",
    CannotRun.NEVER_CALLED: "the kernel is compiled but never launched with arguments",
    CannotRun.FOLLOWS_ADDRESSES: "the kernel reads addresses from memory, so it cannot run outside its script",
    CannotRun.INPUTS_NOT_KEPT: doubt_words(Unmodelled.INPUTS_NOT_KEPT),
    CannotRun.CUDA_GRAPH: "the script captures a CUDA graph",
    CannotRun.OTHER_GPU: "a tensor is on another GPU, and passlab launches only on the first",
    CannotRun.HOST_TENSOR_MAP: "the script has the driver encode a TMA descriptor, which passlab cannot do for it",
}


def obstacle_words(obstacle: Obstacle) -> str:
    match obstacle:
        case CannotRun() | CannotEmulate():
            return _PLAIN[obstacle]
        case obstacles.WrongDevice(device, code):
            return f"this GPU is {device} and cannot run {code} code"
        case obstacles.NoBinary(kernel):
            return f"{kernel} has no binary that can run"
        case obstacles.CannotLoad(error, through_ptx):
            return f"the driver cannot load the {'PTX' if through_ptx else 'cubin'}: {error}"
        case obstacles.InvalidLaunch(error):
            return f"CUDA refused the launch: {error}"
        case obstacles.LaunchRefused(error):
            return f"CUDA refused: {error}"
        case obstacles.ParameterCount(taken, given):
            return f"the binary takes {taken} parameters and passlab has {given}"
        case obstacles.CannotPass(argument):
            return f"passlab cannot pass the argument {argument}"
        case NotModelled(name):
            return f"the emulator does not model {name}"
        case obstacles.WorkerEnded(ending):
            return f"the worker that ran it ended with {ending}"


def fault_words(fault: Fault) -> str:
    if isinstance(fault, MachineFault):
        return machine_fault_words(fault)
    return f"the kernel hangs: still running after {fault.seconds:g} s" if isinstance(fault, Hang) else fault.error
