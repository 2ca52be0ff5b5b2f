"""Every place in a TTGIR module where a tensor changes layout, or enters or leaves shared memory."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass

from passlab.ir.tree import Op
from passlab.ir.types import Shaped, bit_width, shaped
from passlab.layout.cost import Cost, bank_ways, conversion, shared_access
from passlab.layout.linear import LayoutError, LinearLayout
from passlab.layout.matrix import stmatrix_addresses
from passlab.layout.parse import parse_encoding
from passlab.model.launch import Location, users_line

_BY_THREADS = ("convert_layout", "local_alloc", "local_store", "local_load", "async_copy_global_to_local")
_BY_HARDWARE = {"dot": "the tensor cores", "tc_gen5_mma": "the tensor cores", "tma": "the copy engine"}


@dataclass(frozen=True)
class Side:
    name: str
    layout: LinearLayout | None


@dataclass(frozen=True)
class Movement:
    op: str
    location: Location | None
    shape: tuple[int, ...]
    element: str
    source: Side
    destination: Side
    cost: str
    ways: int | None = None  # Of bank conflicts; 1 is none, and None is not known or does not apply.

    @property
    def tensor(self) -> str:
        return "x".join([*map(str, self.shape), "ptr" if "ptr" in self.element else self.element])


def survey(module: Op, capability: int) -> list[Movement]:
    found = []
    for op in module.walk():
        name, where = op.name.partition(".")[2], users_line(op.locations)
        types = [shaped(value.type) for value in (*op.operands, *op.results)]
        buffers = [kind for kind in types if "memdesc" in (kind.container or "")]
        if name in _BY_THREADS and op.operands:
            source, destination = types[0], types[-1] if name in ("convert_layout", "local_load") else buffers[0]
            shape, element = destination.shape, destination.element
            sides = (_side(source), _side(destination))
            found.append(
                Movement(name, where, shape, element, *sides, *_cost(name, *sides, bit_width(element), capability))
            )
        elif unit := next((unit for part, unit in _BY_HARDWARE.items() if re.search(rf"{part}(?!_wait)", name)), None):
            for kind in (each for each in buffers if each.element != "i64" or each.size > 2):  # Not barriers.
                sides = (_side(kind), Side(unit, None))[:: -1 if "to_local" in name else 1]  # type: ignore[assignment]
                found.append(Movement(name, where, kind.shape, kind.element, *sides, f"shared memory, by {unit}"))
    return found


def _side(kind: Shaped) -> Side:
    try:
        encoding = parse_encoding(kind.layout or "", element_bits=bit_width(kind.element))
    except LayoutError:
        return Side((kind.layout or "no layout").partition("<")[0], None)
    # A view of part of a buffer keeps the addresses of the whole.
    whole = next((each for each in kind.extras[1:] if re.fullmatch(r"\d+(x\d+)*", each)), None)
    shape = [int(side) for side in whole.split("x")][-len(kind.shape) :] if whole else kind.shape
    try:
        return Side(str(encoding), encoding.to_linear(shape))
    except LayoutError:
        return Side(str(encoding), None)


def _cost(name: str, source: Side, destination: Side, bits: int, capability: int) -> tuple[str, int | None]:
    if source.layout is None or destination.layout is None:
        return "not known: passlab does not model this layout", None
    try:
        if name == "convert_layout":
            return describe_conversion(source.layout, destination.layout, bits)
        registers, shared = (source.layout, destination.layout)[:: -1 if name == "local_load" else 1]
        matrix = (
            "ldmatrix"
            if name == "local_load"
            else "stmatrix"
            if name.startswith("local") and capability >= 90
            else None
        )
        return describe_access(registers, shared, bits, matrix)
    except LayoutError as error:
        return f"not known: {error}", None


def describe_conversion(source: LinearLayout, destination: LinearLayout, bits: int) -> tuple[str, int | None]:
    found = conversion(source, destination, bits)
    if found.cost is not Cost.SHARED_MEMORY or not found.store or not found.load:
        return found.cost.value, None
    return f"shared memory: stores {found.store}; loads {found.load}", max(found.store.ways, found.load.ways)


def describe_access(registers: LinearLayout, shared: LinearLayout, bits: int, matrix: str | None) -> tuple[str, int]:
    """`matrix` is the instruction that may be used if the layouts fit it."""
    access = matrix_access(registers, shared, bits, matrix) if matrix else None
    best = access or shared_access(registers, shared, bits)
    return f"shared memory: {best}", best.ways


@dataclass(frozen=True)
class MatrixAccess:
    instruction: str
    ways: int

    def __str__(self) -> str:
        conflicts = "no bank conflicts" if self.ways == 1 else f"{self.ways}-way bank conflicts"
        return f"fits {self.instruction}, {conflicts}"


def matrix_access(registers: LinearLayout, shared: LinearLayout, bits: int, matrix: str) -> MatrixAccess | None:
    """None where the layouts do not fit that instruction, or a plain access is as wide."""
    if shared_access(registers, shared, bits).vector * bits >= 128:
        return None
    for instruction, transposed in ((matrix, False), (f"{matrix}.trans", True)):
        with contextlib.suppress(LayoutError):
            addresses = stmatrix_addresses(registers, shared, bits, transposed)
            return MatrixAccess(instruction, bank_ways(addresses, 128 // bits, bits))
    return None
