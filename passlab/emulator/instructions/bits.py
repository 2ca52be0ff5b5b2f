"""Logic, shifts and bit fields."""

from __future__ import annotations

import numpy as np

from passlab.emulator.decoding import Decoder, Run, decodes
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import BITS, DTYPES, INTEGERS, Array, bits_of, joined, packed, split

_BYTE = DTYPES["u8"]
_BINARY = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
# The selector that each of `prmt`'s named modes makes of its two bits.
_BYTE_ORDERS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


@decodes(*_BINARY)
def _logic(d: Decoder) -> Run:
    kind = d.one_of(("pred", *BITS))
    return d.computes(_BINARY[d.instruction.opcode], kind, kind)


@decodes("not")
def _not(d: Decoder) -> Run:
    return d.computes(np.invert, d.one_of(("pred", *BITS)))


@decodes("cnot")
def _is_zero(d: Decoder) -> Run:
    return d.computes(lambda a: (a == 0).astype(a.dtype), d.one_of(BITS))


@decodes("lop3.b32")
def _by_truth_table(d: Decoder) -> Run:
    table = d.operands.pop() if d.operands else None
    if not isinstance(table, int):
        raise Unmodelled("with that truth table")

    def apply(a: Array, b: Array, c: Array) -> Array:
        result = (a ^ a) | (b ^ b) | (c ^ c)
        for row in (row for row in range(8) if table >> row & 1):
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        return result

    return d.computes(apply, "b32", "b32", "b32")


def _left(values: Array, by: Array) -> Array:
    """NumPy, like PTX, lets a shift by the whole width or more leave nothing."""
    return values << np.minimum(by, 64).astype(values.dtype)


def _right(values: Array, by: Array) -> Array:
    return values >> np.minimum(by, 64).astype(values.dtype)


def _low_bits(count: Array, like: Array) -> Array:
    return ~_left(~np.zeros((1, 1), bits_of(like).dtype), count)


@decodes("shl", "shr")
def _shift(d: Decoder) -> Run:
    kind, is_left = d.one_of((*BITS, *INTEGERS)), d.instruction.opcode == "shl"
    if d.operands and isinstance(amount := d.operands[-1], int) and 0 <= amount < 64:
        return d.computes(np.left_shift if is_left else np.right_shift, kind, kind)
    return d.computes(_left if is_left else _right, kind, "u32")


def _limited(amount: Array, mode: str) -> Array:
    return np.minimum(amount, 32) if mode == "clamp" else amount & 31


@decodes("shf")
def _funnel_shift(d: Decoder) -> Run:
    is_left, mode, _ = d.one_of(("l", "r")) == "l", d.one_of(("wrap", "clamp")), d.one_of(("b32",))

    def shift(low: Array, high: Array, amount: Array) -> Array:
        by = _limited(amount, mode)
        return _right(packed([low, high]), 32 - by if is_left else by).astype(np.uint32)

    return d.computes(shift, "b32", "b32", "u32")


@decodes("prmt.b32")
def _permute_bytes(d: Decoder) -> Run:
    mode = d.choice(_BYTE_ORDERS)

    def permute(a: Array, b: Array, selector: Array) -> Array:
        if mode:
            selector = np.array(_BYTE_ORDERS[mode], np.uint32)[selector & 3]
        both, result = packed([a, b]), np.zeros_like(selector)
        for position in range(4):
            choice = selector >> 4 * position
            byte = _right(both, (choice & 7) * 8).astype(np.uint32) & 0xFF
            if (wants_sign := choice & 8 != 0).any():
                byte = np.where(wants_sign, (byte >> 7) * 0xFF, byte)
            result = result | byte << 8 * position
        return result

    return d.computes(permute, "b32", "b32", "b32")


@decodes("bfe")
def _extract_field(d: Decoder) -> Run:
    kind = d.one_of(("u32", "s32", "u64", "s64"))

    def extract(a: Array, position: Array, length: Array) -> Array:
        start, mask = position & 0xFF, _low_bits(length & 0xFF, a)
        field = bits_of(_right(a, start))
        if kind.startswith("u"):
            return field & mask
        is_negative = field & (mask ^ mask >> 1) != 0
        return np.where(is_negative, field | ~mask, field & mask)

    return d.computes(extract, kind, "u32", "u32")


@decodes("bfi")
def _insert_field(d: Decoder) -> Run:
    kind = d.one_of(("b32", "b64"))

    def insert(field: Array, base: Array, position: Array, length: Array) -> Array:
        mask = _left(_low_bits(length & 0xFF, base), position & 0xFF)
        return base & ~mask | _left(field, position & 0xFF) & mask

    return d.computes(insert, kind, kind, "u32", "u32")


@decodes("bmsk")
def _mask(d: Decoder) -> Run:
    mode, _ = d.one_of(("wrap", "clamp")), d.one_of(("b32",))
    return d.computes(
        lambda start, count: _left(_low_bits(_limited(count, mode), count), _limited(start, mode)), "u32", "u32"
    )


@decodes("szext")
def _extend(d: Decoder) -> Run:
    mode, kind = d.one_of(("wrap", "clamp")), d.one_of(("u32", "s32"))

    def extend(a: Array, count: Array) -> Array:
        spare = 32 - _limited(count, mode)
        return _right(_left(a, spare), spare)

    return d.computes(extend, kind, "u32")


def _each_bit(values: Array) -> Array:
    """Along a new last axis, the lowest first."""
    return np.unpackbits(split(values, _BYTE), -1, bitorder="little")


def _leading_zeros(values: Array) -> Array:
    return np.where(values == 0, 8 * values.itemsize, _each_bit(values)[..., ::-1].argmax(-1)).astype(np.uint32)


@decodes("popc")
def _count_ones(d: Decoder) -> Run:
    return d.computes(lambda a: _each_bit(a).sum(-1, np.uint32), d.one_of(("b32", "b64")))


@decodes("clz")
def _count_leading_zeros(d: Decoder) -> Run:
    return d.computes(_leading_zeros, d.one_of(("b32", "b64")))


@decodes("brev")
def _reverse(d: Decoder) -> Run:
    return d.computes(
        lambda a: joined(np.packbits(_each_bit(a)[..., ::-1], -1, bitorder="little")), d.one_of(("b32", "b64"))
    )


@decodes("bfind")
def _find_highest(d: Decoder) -> Run:
    as_shift, kind = d.has("shiftamt"), d.one_of(("u32", "s32", "u64", "s64"))

    def find(a: Array) -> Array:
        top, zeros = 8 * a.itemsize - 1, _leading_zeros(np.where(a < 0, ~a, a))
        return np.where(zeros > top, np.uint32(0xFFFFFFFF), zeros if as_shift else top - zeros)

    return d.computes(find, kind)
