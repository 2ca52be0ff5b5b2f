"""A PTX module as it is written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Union

from passlab.model.launch import Location


@dataclass(frozen=True)
class FloatBits:
    """A literal such as `0f3F800000`."""

    bits: int
    size: int  # In bytes.


@dataclass(frozen=True)
class Negated:
    name: str


@dataclass(frozen=True)
class Address:
    base: str | None
    offset: int
    coordinates: tuple[Operand, ...] = ()  # Of a box, where the base is a tensor map.


@dataclass(frozen=True)
class Unreadable:
    """An operand outside this grammar. It matters only if its instruction runs."""

    text: str


# A string names a register, a variable or a label. A tuple is `{a, b}`, `a|b` or `(a, b)`.
Operand = Union[str, int, float, FloatBits, Negated, Address, Unreadable, tuple["Operand", ...]]  # noqa: UP007
SINK = "_"


@dataclass(slots=True)
class Instruction:
    name: str  # With its modifiers, such as "ld.global.v2.b32".
    operands: tuple[Operand, ...]
    guard: str | Negated | None
    line: int  # In the PTX.
    location: Location | None  # In the user's source.

    @property
    def opcode(self) -> str:
        return self.name.partition(".")[0]

    def renamed(self, names: Mapping[str, str]) -> Instruction:
        operands = tuple(_renamed(each, names) for each in self.operands)
        guard = self.guard and _renamed(self.guard, names)
        assert guard is None or isinstance(guard, (str, Negated))
        return Instruction(self.name, operands, guard, self.line, self.location)


@dataclass(frozen=True)
class Variable:
    name: str
    space: str  # "param", "shared", "local", "const" or "global".
    size: int  # In bytes. It is 0 for shared memory whose size the launch gives.
    alignment: int
    initial: bytes | None = b""  # None where the initialiser is outside this grammar.


@dataclass
class Function:
    """Names that an inner scope declares are made unique, so one table serves the whole body."""

    name: str
    parameters: list[Variable]
    results: list[Variable]
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    branch_tables: dict[str, tuple[str, ...]] = field(default_factory=dict)
    registers: dict[str, int] = field(default_factory=dict)  # Their widths in bits; a predicate's is 1.
    variables: list[Variable] = field(default_factory=list)


@dataclass
class Module:
    version: tuple[int, ...] = ()
    functions: dict[str, Function] = field(default_factory=dict)  # Those with a body.
    variables: list[Variable] = field(default_factory=list)


def _renamed(operand: Operand, names: Mapping[str, str]) -> Operand:
    match operand:
        case str():
            return names.get(operand, operand)
        case tuple():
            return tuple(_renamed(each, names) for each in operand)
        case Negated(name):
            return Negated(names.get(name, name))
        case Address(base, offset, coordinates):
            return Address(base and names.get(base, base), offset, tuple(_renamed(each, names) for each in coordinates))
    return operand


def names_in(operand: Operand | None) -> Iterator[str]:
    match operand:
        case str():
            yield operand
        case tuple():
            for each in operand:
                yield from names_in(each)
        case Negated(name):
            yield name
        case Address(base, _, coordinates):
            yield from names_in(base)
            yield from names_in(coordinates)
