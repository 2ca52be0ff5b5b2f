"""How the tensor cores spread a matrix over the registers of a warp.

All shapes follow one pattern. A register covers 8 rows, with a lane's row `lane // 4`, and the four lanes of a row
share its columns in order. In an operand, registers go down the 8-row halves and then across. In an accumulator each
lane has two neighbouring columns of every 8, and registers go through those two, then the halves, then across.
A matrix has the axes cluster, warp, row and column.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from passlab.emulator.machine import Machine, Value, settled
from passlab.emulator.rounding import E4M3, E5M2, narrowed, widened
from passlab.emulator.values import DTYPES, UNITS, Array, DType, bits_of, split, spread

ELEMENTS = {name: DTYPES[name] for name in ("f16", "bf16", "f32", "f64", "s8", "u8", "s32")}
ELEMENTS |= {"tf32": DTYPES["f32"], "e4m3": E4M3, "e5m2": E5M2, "e2m1": DTYPES["u8"]}
_E2M1 = np.outer([1, -1], np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])).astype(np.float32).ravel()


def bits_in(kind: str) -> int:
    return 4 if kind == "e2m1" else 8 * ELEMENTS[kind].itemsize


def from_fp4(pairs: Array) -> Array:
    """Each byte gives two values, along a new last axis, the low half first."""
    return _E2M1[np.stack([pairs & 15, pairs >> 4], -1)]


def factors(words: Array, kind: str) -> Array:
    """The elements in the words of the last axis, as floats in which their products are exact."""
    if kind == "tf32":
        return (words.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)
    values = words.view(ELEMENTS[kind])
    if kind == "e2m1":
        return from_fp4(values).reshape(*values.shape[:-1], -1)
    return values.astype(np.float32) if values.dtype.kind in "iu" else widened(values)


def operand(machine: Machine, registers: Sequence[Array], halves: int, kind: str) -> Array:
    rows, warps = max(map(len, registers)), machine.batch.geometry.warps
    words = np.empty((rows, warps, halves, 8, len(registers) // halves, 4), UNITS[registers[0].itemsize])
    for at, register in enumerate(registers):
        words[:, :, at % halves, :, at // halves] = spread(register, machine.batch.threads).reshape(-1, warps, 8, 4)
    return factors(words.reshape(rows, warps, 8 * halves, -1), kind)


def accumulated(product: Array, addend: Array | None, kind: str, saturates: bool) -> Array:
    """The ISA leaves the order and the precision of the sum open. It is float32's here."""
    if kind == "s32":
        total = product.astype(np.int64) + (0 if addend is None else addend)
        return (np.clip(total, -(2**31), 2**31 - 1) if saturates else total).astype(np.int32)
    if addend is not None:
        fits = product.shape == np.broadcast_shapes(product.shape, addend.shape)
        product = np.add(product, widened(addend), out=product if fits else None)
    return narrowed(product, DTYPES["f16"], "rn") if kind == "f16" else product


class Accumulator:
    """It stays a matrix from one multiplication to the next, and is dealt out to registers only if one is read."""

    def __init__(self, matrix: Array | None = None) -> None:
        self._matrix = matrix

    @property
    def matrix(self) -> Array:
        assert self._matrix is not None
        return self._matrix

    @functools.cached_property
    def registers(self) -> Array:
        matrix = self.matrix
        words = np.ascontiguousarray(matrix).view(UNITS[max(matrix.itemsize, 4)])
        rows, warps, height, width = matrix.shape
        by_register = words.reshape(rows, warps, height // 8, 8, width // 8, 4, -1).transpose(4, 2, 6, 0, 1, 3, 5)
        return by_register.reshape(-1, rows, warps * 32)

    def read(self, index: int) -> Array:
        """By an instruction of the kernel's."""
        return self.registers[index]


class Fragment:
    """The value of a register that is part of an accumulator."""

    __slots__ = ("index", "whole")

    def __init__(self, whole: Accumulator, index: int) -> None:
        self.whole, self.index = whole, index

    def view(self, dtype: DType, /) -> Array:
        return self.whole.read(self.index).view(dtype)

    def bits(self) -> Array:
        return self.whole.registers[self.index]


class HalfOfFragment:
    """LLVM takes a pair of f16 apart and puts it together again, which ptxas undoes. So neither is a read."""

    __slots__ = ("fragment", "index")

    def __init__(self, fragment: Fragment, index: int) -> None:
        self.fragment, self.index = fragment, index

    def view(self, dtype: DType, /) -> Array:
        return split(self.fragment.view(UNITS[4]), dtype)[..., self.index]

    def bits(self) -> Array:
        return split(self.fragment.bits(), UNITS[2])[..., self.index]


def rejoined(low: object, high: object) -> Fragment | None:
    if not (isinstance(low, HalfOfFragment) and isinstance(high, HalfOfFragment)):
        return None
    return low.fragment if low.fragment is high.fragment and (low.index, high.index) == (0, 1) else None


def as_accumulator(values: Sequence[Value]) -> Accumulator | None:
    """If those registers are the first of one, in their order."""
    whole = values[0].whole if isinstance(values[0], Fragment) else None
    in_order = (
        isinstance(each, Fragment) and each.whole is whole and each.index == at for at, each in enumerate(values)
    )
    return whole if all(in_order) else None


def addend(machine: Machine, values: Sequence[Value], height: int, width: int, kind: str) -> Array:
    dtype, whole = ELEMENTS[kind], as_accumulator(values)
    if whole and whole.matrix.shape[2:] == (height, width) and whole.matrix.dtype == dtype:
        return whole.matrix
    registers, warps = [settled(each) for each in values], machine.batch.geometry.warps
    rows = max(map(len, registers))
    words = np.empty((len(registers), rows, machine.batch.threads), bits_of(registers[0]).dtype)
    for at, register in enumerate(registers):
        words[at] = register
    by_place = words.reshape(width // 8, height // 8, -1, rows, warps, 8, 4).transpose(3, 4, 1, 5, 0, 6, 2)
    return np.ascontiguousarray(by_place).reshape(rows, warps, height, -1).view(dtype)
