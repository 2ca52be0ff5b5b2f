"""The matrix instructions of one warp: `ldmatrix`, `stmatrix`, `movmatrix` and `mma.sync`."""

from __future__ import annotations

import re

import numpy as np

from passlab.emulator import fragments
from passlab.emulator.decoding import Decoder, Run, decodes
from passlab.emulator.fragments import ELEMENTS, Accumulator, Fragment
from passlab.emulator.instructions.warps import require_whole_warps
from passlab.emulator.machine import Machine, Strand, Value
from passlab.emulator.regions import WIDEST, Access
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import UNITS, WARP, Array, spread

_COUNTS = {"x1": 1, "x2": 2, "x4": 4}
_SHAPES = ("m8n8k4", "m8n8k16", "m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32", "m16n8k64")
_SCALES = {f"scale_vec::{count}X": count for count in (1, 2, 4)}
_OPERANDS_KEPT = 64


def _transposed(words: Array) -> Array:
    """Of 8 x 8 matrices of 16-bit elements, each of which is the 32 words of the last axis."""
    halves = np.ascontiguousarray(words).view(np.uint16).reshape(-1, 8, 8)
    return np.ascontiguousarray(halves.swapaxes(1, 2)).view(np.uint32).reshape(words.shape)


class _Rows:
    """What `ldmatrix` and `stmatrix` have in common: lanes 8i to 8i + 7 give the rows of matrix i."""

    def __init__(self, d: Decoder) -> None:
        d.need("sync", "aligned", "m8n8", "b16")
        self.count, self.transposes, self.space = _COUNTS[d.one_of(_COUNTS)], d.has("trans"), d.space()
        d.together = WARP

    def access(self, strand: Strand, address: Array) -> Access:
        require_whole_warps(strand)
        machine = strand.machine
        giving = strand.active if self.count == 4 else strand.active & (machine.batch.lane < 8 * self.count)
        return machine.access(address, WIDEST, giving)


@decodes("ldmatrix")
def _load_matrices(d: Decoder) -> Run:
    rows = _Rows(d)
    writers, read_address = [d.writer(each) for each in d.vector()], d.address()
    if len(writers) != rows.count:
        raise Unmodelled("with that vector")

    def run(strand: Strand) -> None:
        loaded = strand.machine.load(rows.space, rows.access(strand, read_address(strand)))
        words = spread(loaded, strand.machine.batch.threads).view(np.uint32).reshape(len(loaded), -1, 4, WARP)
        by_matrix = np.moveaxis(words[:, :, : rows.count], 2, 0)
        for write, matrix in zip(writers, _transposed(by_matrix) if rows.transposes else by_matrix):
            write(strand, matrix.reshape(len(loaded), -1))

    return run


@decodes("stmatrix")
def _store_matrices(d: Decoder) -> Run:
    rows = _Rows(d)
    read_address, readers = d.address(), [d.reader(each, "b32") for each in d.vector()]
    if len(readers) != rows.count:
        raise Unmodelled("with that vector")

    def run(strand: Strand) -> None:
        machine, registers = strand.machine, [each(strand) for each in readers]
        words = np.zeros((max(map(len, registers)), machine.batch.geometry.warps, 4, WARP), np.uint32)
        for at, register in enumerate(registers):
            words[:, :, at] = machine.batch.in_groups(register, WARP)
        lines = (_transposed(words) if rows.transposes else words).reshape(len(words), -1).view(UNITS[WIDEST])
        machine.store(rows.space, rows.access(strand, read_address(strand)), lines)

    return run


@decodes("movmatrix")
def _transpose_matrix(d: Decoder) -> Run:
    d.need("sync", "aligned", "m8n8", "trans", "b16")
    write, read, d.together = d.target(), d.source("b32"), WARP

    def run(strand: Strand) -> None:
        require_whole_warps(strand)
        words = strand.machine.batch.in_groups(read(strand), WARP)
        write(strand, _transposed(words).reshape(len(words), -1))

    return run


class _Operands:
    """A tile's multiplications use each operand several times, so the last ones are kept as matrices."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._kept: dict[tuple[object, ...], tuple[object, Array]] = {}

    def matrix(self, values: list[Value], halves: int, kind: str, is_right: bool) -> Array:
        key = (*map(id, values), halves, kind, is_right)
        if key not in self._kept:
            unit = UNITS[8 if kind == "f64" else 4]
            matrix = fragments.operand(self._machine, [each.view(unit) for each in values], halves, kind)
            self._kept[key] = values, matrix.swapaxes(2, 3) if is_right else matrix  # The values keep their ids taken.
            if len(self._kept) > _OPERANDS_KEPT:
                del self._kept[next(iter(self._kept))]
        return self._kept[key][1]


class _BlockScales:
    """Each group of four lanes holds those of two rows of A, in a pair of its lanes, and of a column of B, in one."""

    def __init__(self, d: Decoder, kind: str) -> None:
        d.one_of(("kind::mxf4", "kind::mxf4nvf4") if kind == "e2m1" else ("kind::mxf8f6f4",))
        self._count = _SCALES[d.choice(_SCALES) or ("scale_vec::2X" if kind == "e2m1" else "scale_vec::1X")]
        self._are_exponents = d.one_of(("ue8m0", "ue4m3")) == "ue8m0"
        self._sides = [(d.source("b32"), *_selectors(d.vector())) for _ in range(2)]

    def applied(self, strand: Strand, lhs: Array, rhs: Array) -> tuple[Array, Array]:
        of_rows, of_columns = (self._read(strand, side, lanes) for side, lanes in ((0, 2), (1, 1)))
        run = lhs.shape[-1] // self._count
        return lhs * of_rows.repeat(run, -1), rhs * of_columns.repeat(run, -1).swapaxes(2, 3)

    def _read(self, strand: Strand, side: int, lanes: int) -> Array:
        read, byte, thread = self._sides[side]
        words = np.ascontiguousarray(strand.machine.batch.in_groups(read(strand), WARP))
        by_group = words.view(np.uint8).reshape(*words.shape[:2], 8, 4, 4)
        chosen = by_group[:, :, :, lanes * thread : lanes * (thread + 1), byte : byte + self._count]
        codes = np.ascontiguousarray(chosen.swapaxes(2, 3)).reshape(*words.shape[:2], 8 * lanes, self._count)
        if not self._are_exponents:
            return fragments.factors(codes & 0x7F, "e4m3")
        return np.where(codes == 0xFF, np.float32("nan"), np.ldexp(np.float32(1), codes.astype(np.int32) - 127))


def _selectors(operands: tuple[object, ...]) -> tuple[int, int]:
    match operands:
        case (int(byte), int(thread)):
            return byte, thread
    raise Unmodelled("with scales that are not chosen by constants")


@decodes("mma.sync.aligned")
def _multiply(d: Decoder) -> Run:
    d.need("row", "col")
    height, width, depth = map(int, re.findall(r"\d+", d.one_of(_SHAPES)))
    saturates, (result, left, right, added) = d.has("satfinite"), (d.one_of(ELEMENTS) for _ in range(4))
    word, d.together = "b64" if result == "f64" else "b32", WARP
    writers = [d.writer(each) for each in d.vector()]
    a, b, c = ([d.holder(each, word) for each in d.vector()] for _ in range(3))
    sizes = (height * width, result), (height * depth, left), (width * depth, right), (height * width, added)
    for count, (elements, kind) in zip((len(writers), len(a), len(b), len(c)), sizes):
        if count * WARP * int(word[1:]) != elements * fragments.bits_in(kind):
            raise Unmodelled
    scales = _BlockScales(d, left) if d.has("block_scale") else None
    if "e2m1" in (left, right) and not (scales and left == right):  # Its other forms pad each value to a byte.
        raise Unmodelled

    def run(strand: Strand) -> None:
        require_whole_warps(strand)
        machine, operands = strand.machine, strand.machine.part(_Operands)
        lhs = operands.matrix([each(strand) for each in a], height // 8, left, is_right=False)
        rhs = operands.matrix([each(strand) for each in b], 1, right, is_right=True)
        lhs, rhs = scales.applied(strand, lhs, rhs) if scales else (lhs, rhs)
        addend = fragments.addend(machine, [each(strand) for each in c], height, width, added)
        whole = Accumulator(fragments.accumulated(lhs @ rhs, addend, result, saturates))
        for index, write in enumerate(writers):
            write(strand, Fragment(whole, index))
        machine.work += whole.matrix.size * 8

    return run
