"""Branches, calls of the driver's functions, and the ends of a thread."""

from __future__ import annotations

from passlab.emulator import printing
from passlab.emulator.decoding import Decoder, Exit, Jump, Run, decodes
from passlab.emulator.linking import parts_of_call
from passlab.emulator.machine import Strand
from passlab.emulator.stops import Unmodelled
from passlab.model.emulation import Trouble
from passlab.ptx.syntax import Address, Operand


def _label(d: Decoder, name: Operand) -> int:
    if not isinstance(name, str) or name not in d.names.labels:
        raise Unmodelled("to an unknown label")
    return d.names.labels[name]


@decodes("bra")
def _branch(d: Decoder) -> Run:
    d.has("uni")
    target = _label(d, d.operand())
    return lambda strand: Jump([(target, strand.active)])


@decodes("brx.idx")
def _branch_by_index(d: Decoder) -> Run:
    d.has("uni")
    read_index = d.source("u32")
    targets = [_label(d, name) for name in d.names.branch_tables.get(str(d.operand()), ())]

    def run(strand: Strand) -> Jump:
        index = read_index(strand)
        if (strand.active & (index >= len(targets))).any():
            raise Unmodelled("with an index beyond its table")
        chosen = ((target, strand.active & (index == at)) for at, target in enumerate(targets))
        return Jump([(target, threads) for target, threads in chosen if threads.any()])

    return run


@decodes("ret", "exit")
def _exit(d: Decoder) -> Run:
    """Linking has turned the returns of other functions into branches."""
    d.has("uni")
    return lambda strand: Exit(strand.active)


@decodes("trap")
def _trap(d: Decoder) -> Run:
    return lambda strand: strand.machine.fault(Trouble.TRAP, strand.active)


@decodes("call")
def _call(d: Decoder) -> Run:
    d.has("uni")
    _, callee, arguments = parts_of_call(d.instruction)
    d.operands.clear()
    if callee not in ("__assertfail", "vprintf"):
        raise Unmodelled(f"of {callee or 'an address'}")
    parameters = [d.address_reader(Address(str(each), 0)) for each in arguments]

    def fail(strand: Strand) -> None:
        if strand.machine.printed is not None:
            strand.machine.printed.append(f"Assertion `{printing.assertion_words(strand, parameters)}` failed.\n")
        strand.machine.fault(Trouble.ASSERTION, strand.active)

    return fail if callee == "__assertfail" else lambda strand: printing.print_formatted(strand, parameters)


@decodes("nanosleep.u32", "setmaxnreg.inc.sync.aligned.u32", "setmaxnreg.dec.sync.aligned.u32")
def _ask_of_the_hardware(d: Decoder) -> Run:
    """Neither time nor registers are scarce here."""
    d.source("u32")
    return lambda strand: None


@decodes("griddepcontrol.wait", "griddepcontrol.launch_dependents")
def _order_grids(d: Decoder) -> Run:
    """A launch is run by itself, after those before it have ended."""
    return lambda strand: None
