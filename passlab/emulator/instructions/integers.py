"""Integer arithmetic."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from passlab.emulator.decoding import Decoder, Run, decodes
from passlab.emulator.machine import Strand
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import DTYPES, INTEGERS, Array, bits_of, joined, split

_PAIRS = ("u16x2", "s16x2")
_CARRY = "carry flag"  # It lives among the registers, under a name that none can have.
_NO_CARRY = np.zeros((1, 1), bool)


def _lanewise(function: Callable[..., Array], kind: str) -> Callable[..., Array]:
    if kind not in _PAIRS:
        return function
    return lambda *operands: joined(function(*(split(each, DTYPES[kind[:3]]) for each in operands)))


def _wider(kind: str) -> str:
    if kind[1:] == "64":
        raise Unmodelled
    return f"{kind[0]}{2 * int(kind[1:])}"


def _saturated(values: Array) -> Array:
    return np.clip(values, -(2**31), 2**31 - 1).astype(np.int32)


@decodes("add", "sub", "addc", "subc", floats=False)
def _add(d: Decoder) -> Run:
    opcode, kind = d.instruction.opcode, d.one_of((*INTEGERS, *_PAIRS))
    operation = np.add if opcode.startswith("add") else np.subtract
    if opcode.endswith("c") or "cc" in d.modifiers:
        return _with_carry(d, kind, lambda a: a, 1, subtracts=operation is np.subtract)
    if kind == "s32" and d.has("sat"):
        return d.computes(lambda a, b: _saturated(operation(a.astype(np.int64), b)), kind, kind)
    return d.computes(_lanewise(operation, kind), kind, kind)


def _with_carry(d: Decoder, kind: str, first_term: Callable[..., Array], factors: int, subtracts: bool = False) -> Run:
    reads_carry, writes_carry = d.instruction.opcode.endswith("c"), d.has("cc")
    write, sources, read_second = d.target(), [d.source(kind) for _ in range(factors)], d.source(kind)

    def run(strand: Strand) -> None:
        a, b = bits_of(first_term(*(each(strand) for each in sources))), bits_of(read_second(strand))
        flag = strand.registers.get(_CARRY, _NO_CARRY).view(_NO_CARRY.dtype)
        carry = flag if reads_carry else _NO_CARRY
        result = a - b - carry if subtracts else a + b + carry
        wraps = (a < b) | ((a == b) & carry) if subtracts else (result < a) | ((result == a) & carry)
        write(strand, result)
        if writes_carry:
            strand.registers[_CARRY] = wraps if strand.guard is None else np.where(strand.guard, wraps, flag)

    return run


def _high_half(a: Array, b: Array) -> Array:
    if a.itemsize < 8:
        wide = np.dtype(f"{a.dtype.kind}{2 * a.itemsize}")
        return (a.astype(wide) * b.astype(wide) >> 8 * a.itemsize).astype(a.dtype)
    x, y, half = bits_of(a), bits_of(b), np.uint64(32)
    (x_high, x_low), (y_high, y_low) = (np.divmod(each, np.uint64(1 << 32)) for each in (x, y))
    first = x_high * y_low + (x_low * y_low >> half)
    second = x_low * y_high + (first & np.uint64(2**32 - 1))
    return (x_high * y_high + (first >> half) + (second >> half) - (a < 0) * y - (b < 0) * x).view(a.dtype)


def _product(d: Decoder, kind: str) -> tuple[Callable[[Array, Array], Array], str]:
    """The function, and the type of its result."""
    part = d.one_of(("lo", "hi", "wide"))
    if "24" in d.instruction.opcode:
        shift = 16 if part == "hi" else 0
        return (lambda a, b: ((a << 8 >> 8).astype(np.int64) * (b << 8 >> 8) >> shift).astype(a.dtype)), kind
    if part == "wide":
        wide = DTYPES[_wider(kind)]
        return (lambda a, b: a.astype(wide) * b.astype(wide)), _wider(kind)
    return (np.multiply if part == "lo" else _high_half), kind


@decodes("mul", "mul24", floats=False)
def _multiply(d: Decoder) -> Run:
    kind = d.one_of(INTEGERS)
    return d.computes(_product(d, kind)[0], kind, kind)


@decodes("mad", "mad24", "madc", floats=False)
def _multiply_and_add(d: Decoder) -> Run:
    kind, is_high = d.one_of(INTEGERS), "hi" in d.modifiers
    product, result = _product(d, kind)
    if d.instruction.opcode == "madc" or "cc" in d.modifiers:
        return _with_carry(d, kind, product, 2)
    if kind == "s32" and is_high and d.has("sat"):
        return d.computes(lambda a, b, c: _saturated(product(a, b).astype(np.int64) + c), kind, kind, kind)
    return d.computes(lambda a, b, c: product(a, b) + c, kind, kind, result)


@decodes("sad")
def _add_distance(d: Decoder) -> Run:
    kind = d.one_of(INTEGERS)
    return d.computes(lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c, kind, kind, kind)


@decodes("div", "rem", floats=False)
def _divide(d: Decoder) -> Run:
    """The ISA leaves division by zero open. Hopper gives all ones."""
    kind, wants_quotient = d.one_of(INTEGERS), d.instruction.opcode == "div"

    def divide(a: Array, b: Array) -> Array:
        size, divisor = bits_of(abs(a)), bits_of(abs(b))
        result, is_negative = (size // divisor, (a < 0) != (b < 0)) if wants_quotient else (size % divisor, a < 0)
        return np.where(b == 0, ~result.dtype.type(0), np.where(is_negative, -result, result))

    return d.computes(divide, kind, kind)


@decodes("abs", "neg", floats=False)
def _change_sign(d: Decoder) -> Run:
    return d.computes(np.abs if d.instruction.opcode == "abs" else np.negative, d.one_of(INTEGERS))


@decodes("min", "max", floats=False)
def _extreme(d: Decoder) -> Run:
    kind, choose = d.one_of((*INTEGERS, *_PAIRS)), np.minimum if d.instruction.opcode == "min" else np.maximum
    if d.has("relu"):
        return d.computes(_lanewise(lambda a, b: np.maximum(choose(a, b), 0), kind), kind, kind)
    return d.computes(_lanewise(choose, kind), kind, kind)


@decodes("dp4a", "dp2a")
def _dot_product(d: Decoder) -> Run:
    half = d.one_of(("lo", "hi")) if d.instruction.opcode == "dp2a" else None
    left, right = d.one_of(("u32", "s32")), d.one_of(("u32", "s32"))
    chosen = {None: slice(4), "lo": slice(2), "hi": slice(2, 4)}[half]

    def dot(a: Array, b: Array, c: Array) -> Array:
        factors = split(a, DTYPES[left[0] + ("16" if half else "8")]).astype(np.int64)
        return ((factors * split(b, DTYPES[right[0] + "8"])[..., chosen]).sum(-1) + c).astype(np.uint32)

    return d.computes(dot, left, right, "u32")
