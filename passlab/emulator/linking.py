"""Makes one list of instructions from a kernel and the functions that it calls, and gives each variable its address.

Triton's functions do not recurse, so every call is replaced by a copy of its callee, and no stack is needed.
"""

from __future__ import annotations

import collections
import dataclasses
import re
from dataclasses import dataclass

from passlab.emulator.decoding import Names, Symbol
from passlab.emulator.memory import SHARED_START, buffer_address
from passlab.emulator.stops import GaveUp
from passlab.model.emulation import NotModelled
from passlab.ptx.syntax import Function, Instruction, Module, Negated, Operand, Variable, names_in

_MOST_INSTRUCTIONS = 2_000_000
_OWN_PARAMETERS = re.compile(r"\.param(::func)?\.")


@dataclass(frozen=True)
class Linked:
    instructions: list[Instruction]
    names: Names
    parameters: list[Variable]
    variables: list[Variable]  # Those in global memory. They are the first buffers.
    constants: bytes
    static_shared: int  # Bytes, before those that the launch asks for.
    local_size: int


def link(module: Module, kernel: str) -> Linked:
    if kernel not in module.functions:
        raise GaveUp(NotModelled(f"a module without the kernel {kernel}"))
    entry = module.functions[kernel]
    whole = Function(kernel, entry.parameters, [])
    _Inliner(module, whole).append(entry, {}, callers=())
    whole.instructions.append(Instruction("exit", (), None, 0, None))
    mentions = collections.Counter(
        name for each in whole.instructions for name in names_in((each.guard or 0, *each.operands))
    )

    symbols: dict[str, Symbol] = {}
    by_space = collections.defaultdict(list)
    for variable in (*module.variables, *whole.variables):
        if variable.name in mentions and variable.initial is None:
            raise GaveUp(NotModelled(f"the initial value of {variable.name}"))
        if variable.name in mentions:  # What a call passes lives in the thread's own memory.
            by_space["local" if variable.space == "param" else variable.space].append(variable)
    _lay_out(entry.parameters, "param", symbols)
    local_size = _lay_out(by_space["local"], "local", symbols)
    static_first = sorted(by_space["shared"], key=lambda each: each.size == 0)
    static_shared = _lay_out(static_first, "shared", symbols, SHARED_START) - SHARED_START
    constants = bytearray(_lay_out(by_space["const"], "const", symbols))
    for variable in by_space["const"]:
        start, initial = symbols[variable.name].address, variable.initial or b""
        constants[start : start + len(initial)] = initial
    symbols |= {each.name: Symbol("global", buffer_address(at)) for at, each in enumerate(by_space["global"])}

    used = {
        name
        for each in whole.instructions
        for name in names_in(each.operands[isinstance(each.operands[:1] and each.operands[0], (str, tuple)) :])
    }
    names = Names(whole.registers, symbols, whole.labels, whole.branch_tables, mentions, used, module.version)
    return Linked(
        whole.instructions, names, entry.parameters, by_space["global"], bytes(constants), static_shared, local_size
    )


def _lay_out(variables: list[Variable], space: str, symbols: dict[str, Symbol], end: int = 0) -> int:
    for variable in variables:
        start = end + -end % variable.alignment
        symbols[variable.name], end = Symbol(space, start), start + variable.size
    return end


class _Inliner:
    def __init__(self, module: Module, whole: Function) -> None:
        self.module, self.whole = module, whole
        self._copies = 0

    def append(self, function: Function, names: dict[str, str], callers: tuple[str, ...], end: str = "") -> None:
        """`names` are this copy's, and `end` is the label that it returns to."""
        whole = self.whole
        whole.registers |= {names.get(name, name): bits for name, bits in function.registers.items()}
        whole.variables += [
            dataclasses.replace(each, name=names.get(each.name, each.name)) for each in function.variables
        ]
        for name, labels in function.branch_tables.items():
            whole.branch_tables[names.get(name, name)] = tuple(names.get(each, each) for each in labels)
        positions = []
        for written in function.instructions:
            positions.append(len(whole.instructions))
            instruction = written.renamed(names) if names else written
            if end and instruction.opcode in ("ld", "st"):
                # A function's parameters are in local memory, also when a register holds the address of one.
                instruction = dataclasses.replace(instruction, name=_OWN_PARAMETERS.sub(".local.", instruction.name))
            if instruction.opcode == "ret" and end:
                whole.instructions.append(dataclasses.replace(instruction, name="bra", operands=(end,)))
            elif instruction.opcode != "call" or not self._inline(instruction, (*callers, function.name)):
                whole.instructions.append(instruction)
        positions.append(len(whole.instructions))
        whole.labels |= {names.get(label, label): positions[at] for label, at in function.labels.items()}

    def _inline(self, call: Instruction, callers: tuple[str, ...]) -> bool:
        """False for a call that stays: one of a function of the driver's, or one that is not modelled."""
        results, name, arguments = parts_of_call(call)
        callee = self.module.functions.get(name or "")
        if callee is None or name in callers or len(self.whole.instructions) > _MOST_INSTRUCTIONS:
            return False
        formal, actual = [*callee.results, *callee.parameters], [*results, *arguments]
        if len(formal) != len(actual) or any(each.space != "param" for each in formal):
            return False
        self._copies += 1
        own = [*callee.registers, *callee.labels, *callee.branch_tables, *(each.name for each in callee.variables)]
        names = {each: f"{each}@{self._copies}" for each in own}
        names |= {parameter.name: str(argument) for parameter, argument in zip(formal, actual)}
        end = f"@{self._copies}"
        if call.guard:
            opposite = call.guard.name if isinstance(call.guard, Negated) else Negated(call.guard)
            self.whole.instructions.append(dataclasses.replace(call, name="bra", operands=(end,), guard=opposite))
        start = len(self.whole.instructions)
        self.append(callee, names, callers, end)
        self.whole.labels[end] = len(self.whole.instructions)
        for instruction in self.whole.instructions[start:]:
            instruction.location = instruction.location or call.location
        return True


def parts_of_call(call: Instruction) -> tuple[tuple[Operand, ...], str | None, tuple[Operand, ...]]:
    """Its results, its callee and its arguments."""
    match call.operands:
        case (tuple() as results, str() as name, tuple() as arguments):
            return results, name, arguments
        case (tuple() as results, str() as name):
            return results, name, ()
        case (str() as name, tuple() as arguments):
            return (), name, arguments
        case (str() as name,):
            return (), name, ()
    return (), None, ()
