"""What `passlab exec` says: in the program's exceptions, and once the command has ended."""

from __future__ import annotations

from passlab.model.emulation import Hazard, MachineFault, Trouble
from passlab.model.execution import Account, Heading, Incident, Liberty, Took
from passlab.model.obstacles import Obstacle
from passlab.model.target import Target
from passlab.report.wording.emulation import hazard_words, machine_fault_words
from passlab.report.wording.obstacles import obstacle_words
from passlab.report.words import at_line, counted, printable

_MOST_INCIDENTS = 8  # Under each heading.
_CUDA_ERRORS = {
    Trouble.MISALIGNED: "misaligned address",
    Trouble.STRAY: "an illegal memory access was encountered",
    Trouble.ASSERTION: "device-side assert triggered",
    Trouble.TRAP: "unspecified launch failure",
    Trouble.DEADLOCK: "the launch timed out and was terminated",
}
_HEADINGS = {
    Heading.FAULT: "fault",
    Heading.HAZARD: "hazard",
    Heading.CRASH: "crash",
    Heading.UNSETTLED: "undecided",
    Heading.NOT_RUN: "not run",
}
_LIBERTIES = {
    Liberty.TIME: "every time that was measured is a pretended 1 ms",
    Liberty.MEMORY_IN_USE: "the memory in use is a pretended 0",
    Liberty.FIRST_CONFIG: "Triton's autotuners took their first config that fits; `passlab repro` tries them all",
    Liberty.EAGER_GRAPH: "a graph of torch.compile ran eagerly, after an error of passlab's or of torch's: {}",
}


def cuda_error_words(kernel: str, fault: MachineFault) -> str:
    error = _CUDA_ERRORS.get(fault.trouble, "an illegal instruction was encountered")
    return f"Triton Error [CUDA]: {error}\nOn passlab's emulator, in {kernel}: {machine_fault_words(fault)}"


def cannot_run_words(kernel: str, obstacle: Obstacle) -> str:
    return f"passlab exec cannot run {kernel}, which says nothing of the kernel: {obstacle_words(obstacle)}"


def account_lines(account: Account, arch: Target) -> list[str]:
    ran = f"{counted(account.calls.total(), 'launch')} of {counted(len(account.calls), 'kernel')} on an emulated {arch}"
    lines = [f"passlab exec: {ran if account.calls else 'no Triton kernel was run'}"]
    if account.calls and not account.has(Heading.FAULT, Heading.HAZARD, Heading.CRASH):
        lines[0] += "; no fault or hazard was found" + (" in those that ran" if account.has(Heading.NOT_RUN) else "")
    for heading, name in _HEADINGS.items():
        incidents = [each for each in account.incidents.values() if each.heading is heading]
        lines += [f"  {name}: {_incident(each)}" for each in incidents[:_MOST_INCIDENTS]]
        lines += [f"  {name}: {len(incidents) - _MOST_INCIDENTS} more"] if len(incidents) > _MOST_INCIDENTS else []
    lines += [f"  note: {_liberty(each)}" for each in list(account.liberties)[:_MOST_INCIDENTS]]
    if account.has(Heading.FAULT, Heading.HAZARD, Heading.CRASH):
        lines.append("  `passlab repro --verify` on the script or test tells the kernel's faults from the compiler's.")
    return list(map(printable, lines))


def _incident(incident: Incident) -> str:
    times = f", {incident.count} times" if incident.count > 1 else ""
    test = f", first in {incident.test}" if incident.test else ""
    return f"{incident.kernel}, launched{at_line(incident.location)}{times}{test}: {_what(incident)}"


def _what(incident: Incident) -> str:
    match incident.what:
        case MachineFault() as fault:
            return machine_fault_words(fault)
        case Hazard() as hazard if incident.heading is Heading.HAZARD:
            return f"{hazard_words(hazard)}; another schedule gives another result"
        case Hazard() as hazard:
            return f"{hazard_words(hazard)}; atomics or rounding may be all that another schedule changes"
        case None if incident.heading is Heading.CRASH:
            return "a pass, LLVM or ptxas failed, or the process ended while Triton compiled it"
        case None:
            return "passlab failed; the program's exception says how"
        case obstacle:
            return obstacle_words(obstacle)


def _liberty(took: Took) -> str:
    return _LIBERTIES[took.liberty].format(took.detail[:200])
