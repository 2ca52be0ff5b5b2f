"""Turns an instruction into a step. Each modifier and operand must be taken by the decoder, so none is ignored."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from passlab.emulator.machine import Machine, Strand, Value, settled
from passlab.emulator.memory import RANK_AT
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import DTYPES, FLOATS, HALF_PAIRS, HALVES, UNITS, Array, DType
from passlab.ptx.syntax import SINK, Address, FloatBits, Instruction, Negated, Operand

Reader = Callable[[Strand], Array]
Writer = Callable[[Strand, Value], None]


class Jump(NamedTuple):
    """The threads that go to each instruction. The rest go on."""

    targets: list[tuple[int, Array]]


class Blocked(NamedTuple):
    """These threads must try the instruction again. The rest go on."""

    threads: Array


class Exit(NamedTuple):
    threads: Array


Outcome = Jump | Blocked | Exit | None
Run = Callable[[Strand], Outcome]


class Symbol(NamedTuple):
    space: str
    address: int


@dataclass(frozen=True)
class Names:
    """What the names in a linked kernel stand for."""

    registers: Mapping[str, int]  # Their widths in bits.
    symbols: Mapping[str, Symbol]
    labels: Mapping[str, int]
    branch_tables: Mapping[str, Sequence[str]]
    mentions: Mapping[str, int]  # How many operands name each register.
    used: Collection[str]  # The registers that are named other than as a first operand, which is a result.
    version: tuple[int, ...]


_SPACES = {
    "global": "global",
    "shared": "shared",
    "shared::cta": "shared",
    "shared::cluster": "cluster",
    "local": "local",
    "const": "const",
    "param": "param",
    "param::entry": "param",
    "param::func": "param",
}
SCOPES = ("cta", "cluster", "gpu", "sys")


class Decoder:
    def __init__(self, instruction: Instruction, modifiers: list[str], names: Names) -> None:
        self.instruction, self.modifiers, self.names = instruction, modifiers, names
        self.operands = list(instruction.operands)
        self.together = 1  # The step needs groups of so many threads to be in one strand.
        self.synchronises = False  # After it, other strands may be able to run.

    # Modifiers.

    def has(self, modifier: str) -> bool:
        return self.choice((modifier,)) is not None

    def choice(self, options: Collection[str]) -> str | None:
        """Takes the first modifier that is among them."""
        for modifier in self.modifiers:
            if modifier in options:
                self.modifiers.remove(modifier)
                return modifier
        return None

    def one_of(self, options: Collection[str]) -> str:
        if (found := self.choice(options)) is None:
            raise Unmodelled
        return found

    def need(self, *modifiers: str) -> None:
        for modifier in modifiers:
            self.one_of((modifier,))

    def space(self) -> str:
        return _SPACES.get(self.choice(_SPACES) or "", "generic")

    def cache_policy(self) -> None:
        """Takes the hint and its operand, which is the last. Caches change no value."""
        if self.has("L2::cache_hint"):
            self.reader(self.operands.pop(), "b64")

    # Operands, which are taken in order.

    def operand(self) -> Operand:
        if not self.operands:
            raise Unmodelled("with so few operands")
        return self.operands.pop(0)

    def vector(self) -> tuple[Operand, ...]:
        operand = self.operand()
        return operand if isinstance(operand, tuple) else (operand,)

    def number(self) -> int:
        if not isinstance(operand := self.operand(), int):
            raise Unmodelled("with an operand that is not a constant")
        return operand

    def source(self, kind: str) -> Reader:
        return self.reader(self.operand(), kind)

    def target(self) -> Writer:
        return self.writer(self.register())

    def register(self) -> Operand:
        """Inline assembly often puts a single register in braces."""
        operands = self.vector()
        if len(operands) != 1:
            raise Unmodelled("with a vector")
        return operands[0]

    def address(self) -> Reader:
        """Gives int64."""
        operand = self.operand()
        if not isinstance(operand, Address) or operand.coordinates:
            raise Unmodelled("with that address")
        return self.address_reader(operand)

    def address_reader(self, address: Address) -> Reader:
        offset = address.offset
        is_wide = self.names.registers.get(address.base or "", 64) == 64
        base = self.reader(address.base or 0, "s64" if is_wide else "u32")
        if not is_wide:
            return lambda strand: (base(strand) + np.uint32(offset % 2**32)).astype(np.int64)
        return (lambda strand: base(strand) + offset) if offset else base

    def computes(self, function: Callable[..., Array], *kinds: str) -> Run:
        """For an instruction that writes a function of its other operands, which have those types."""
        write, sources = self.target(), [self.source(kind) for kind in kinds]
        if len(sources) == 2:
            left, right = sources
            return lambda strand: write(strand, function(left(strand), right(strand)))
        return lambda strand: write(strand, function(*[source(strand) for source in sources]))

    def reader(self, operand: Operand, kind: str) -> Reader:
        dtype = DTYPES[kind]
        match operand:
            case str() if operand in self.names.registers:
                return _register_reader(operand, self.names.registers[operand], dtype)
            case str() if operand in self.names.symbols:
                return _symbol_reader(self.names.symbols[operand], dtype)
            case str():
                return lambda strand: strand.machine.part(_SpecialRegisters).read(operand).astype(dtype, copy=False)
            case Negated(name) if kind == "pred":
                read = self.reader(name, kind)
                return lambda strand: ~read(strand)
            case (single,):
                return self.reader(single, kind)
            case int() | float() | FloatBits():
                constant = _constant(operand, kind)
                return lambda strand: constant
        raise Unmodelled("with that operand")

    def holder(self, operand: Operand, kind: str) -> Callable[[Strand], Value]:
        """Like `reader`, but what a register holds is passed on without being looked at."""
        read = self.reader(operand, kind)
        if not isinstance(operand, str) or self.names.registers.get(operand) != 8 * DTYPES[kind].itemsize:
            return read
        return lambda strand: strand.registers[operand] if operand in strand.registers else read(strand)

    def writer(self, operand: Operand) -> Writer:
        """A register that is wider than the value gets it extended, by its sign if it has one."""
        if operand == SINK:
            return lambda strand, value: None
        if not isinstance(operand, str) or operand not in self.names.registers:
            raise Unmodelled("with that destination")
        name, size = operand, max(self.names.registers[operand] // 8, 1)
        if size not in UNITS or size > 8:
            raise Unmodelled("with so wide a register")

        def write(strand: Strand, value: Value) -> None:
            if isinstance(value, np.ndarray) and value.itemsize != size:
                value = (value if value.dtype.kind == "i" else settled(value)).astype(UNITS[size])
            if strand.guard is not None:
                old = strand.registers.get(name)
                new = settled(value)
                value = np.where(strand.guard, new, new.dtype.type(0) if old is None else settled(old))
            strand.registers[name] = value

        return write


def _register_reader(name: str, bits: int, dtype: DType) -> Reader:
    """A register that was never written reads as zero."""
    size = max(bits // 8, 1)
    if size < dtype.itemsize or size > 8 or (bits == 1) != (dtype.kind == "b"):
        raise Unmodelled("with a register of that type")
    whole = UNITS[size]
    zero = np.zeros((1, 1), whole)
    if size == dtype.itemsize:
        return lambda strand: strand.registers.get(name, zero).view(dtype)
    narrow = UNITS[dtype.itemsize]
    return lambda strand: strand.registers.get(name, zero).view(whole).astype(narrow).view(dtype)


def _symbol_reader(symbol: Symbol, dtype: DType) -> Reader:
    if symbol.space == "shared":
        return lambda strand: (symbol.address + (strand.machine.batch.rank << RANK_AT)).astype(dtype)
    address = np.array([[symbol.address]]).astype(dtype)
    return lambda strand: address


def _constant(operand: int | float | FloatBits, kind: str) -> Array:
    dtype = DTYPES[kind]
    if isinstance(operand, int) and (kind not in FLOATS or kind in HALVES):
        bits = operand != 0 if kind == "pred" else operand % 256**dtype.itemsize
        return np.array([[bits]], UNITS[dtype.itemsize]).view(dtype)
    if isinstance(operand, FloatBits):
        exact = np.array([[operand.bits]], UNITS[operand.size])
        if operand.size == dtype.itemsize:
            return exact.view(dtype)
        operand = float(exact.view(f"float{8 * operand.size}")[0, 0])
    if kind not in ("f32", "f64"):
        raise Unmodelled("with that constant")
    return np.array([[operand]], dtype)


class _SpecialRegisters:
    def __init__(self, machine: Machine) -> None:
        self._batch = machine.batch
        self._values: dict[str, Array | None] = {}

    def read(self, name: str) -> Array:
        if name not in self._values:
            self._values[name] = self._batch.special_register(name)
        if (value := self._values[name]) is None:
            raise Unmodelled(f"of {name}")
        return value


Decode = Callable[[Decoder], Run]
_DECODERS: dict[tuple[str, bool], Decode] = {}


def decodes(*names: str, floats: bool | None = None) -> Callable[[Decode], Decode]:
    """A name is an opcode, with any words that always follow it. `floats` limits it by the instruction's last type."""

    def register(decode: Decode) -> Decode:
        _DECODERS.update({(name, kind): decode for name in names for kind in (False, True) if floats in (None, kind)})
        return decode

    return register


def decode(instruction: Instruction, names: Names) -> tuple[Run, Decoder]:
    """Raises Unmodelled."""
    words = instruction.name.split(".")
    of_floats = words[-1] in (*FLOATS, *HALF_PAIRS, "f32x2")
    for length in range(min(len(words), 5), 0, -1):
        if function := _DECODERS.get((".".join(words[:length]), of_floats)):
            decoder = Decoder(instruction, words[length:], names)
            run = function(decoder)
            if decoder.modifiers or decoder.operands:
                raise Unmodelled("" if decoder.modifiers else "with so many operands")
            return run, decoder
    raise Unmodelled
