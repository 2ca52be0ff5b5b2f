"""Every place in a TTGIR module where a tensor changes layout, or enters or leaves shared memory."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass

from passlab.ir.tree import Op
from passlab.ir.types import Shaped, bit_width, shaped
from passlab.layout.amd import PaddedShared, Padding
from passlab.layout.cost import Access, Conversion, bank_ways, conversion, shared_access
from passlab.layout.encodings import Encoding, is_amds
from passlab.layout.linear import LayoutError, LinearLayout
from passlab.layout.matrix import stmatrix_addresses
from passlab.layout.parse import parse_encoding
from passlab.model.launch import Location, users_line
from passlab.model.target import Target

_BY_THREADS = ("convert_layout", "local_alloc", "local_store", "local_load", "async_copy_global_to_local")
_OF_TENSOR_MEMORY = ("tmem_alloc", "tmem_load", "tmem_store")


class Engine(enum.Enum):
    """Hardware that reads or writes shared memory by itself. The value names its side of a movement."""

    TENSOR_CORES = "the tensor cores"
    COPY_ENGINE = "the copy engine"


class Uncounted(enum.Enum):
    """Memory whose conflicts are not modelled. AMD's banks serve other groups of lanes than NVIDIA's."""

    SHARED_MEMORY = "shared memory"
    TENSOR_MEMORY = "tensor memory"


_BY_HARDWARE = {"dot": Engine.TENSOR_CORES, "tc_gen5_mma": Engine.TENSOR_CORES, "tma": Engine.COPY_ENGINE}


@dataclass(frozen=True)
class MatrixAccess:
    instruction: str
    ways: int


@dataclass(frozen=True)
class Unmodelled:
    error: str | None = None


MovementCost = Conversion | Access | MatrixAccess | Engine | Uncounted | Unmodelled


@dataclass(frozen=True)
class Side:
    name: str
    layout: LinearLayout | None
    padding: Padding = ()
    is_amds: bool = False

    @classmethod
    def of(cls, encoding: Encoding, shape: Sequence[int]) -> Side:
        padding = encoding.padding if isinstance(encoding, PaddedShared) else ()
        layout = encoding.to_linear(shape)
        return cls(str(encoding), layout, padding, is_amds(encoding) or layout.in_dims.get("lane") == 64)


@dataclass(frozen=True)
class Movement:
    op: str
    location: Location | None
    shape: tuple[int, ...]
    element: str
    source: Side
    destination: Side
    cost: MovementCost

    @property
    def ways(self) -> int | None:
        """Of bank conflicts; 1 is none, and None is not known or does not apply."""
        match self.cost:
            case Conversion(store=Access() as store, load=Access() as load):
                return max(store.ways, load.ways)
            case Access(ways=ways) | MatrixAccess(ways=ways):
                return ways
        return None

    @property
    def tensor(self) -> str:
        return "x".join([*map(str, self.shape), "ptr" if "ptr" in self.element else self.element])


def survey(module: Op, arch: Target) -> list[Movement]:
    found = []
    allocations = [shaped(op.results[0].type) for op in module.walk() if op.kind == "ttg.local_alloc"]
    for op in module.walk():
        name, where = op.name.partition(".")[2], users_line(op.locations)
        types = [with_its_whole(shaped(value.type), allocations) for value in (*op.operands, *op.results)]
        buffers = [kind for kind in types if _is_in_shared_memory(kind)]
        if name in _BY_THREADS and op.operands:
            source, destination = types[0], types[-1] if name in ("convert_layout", "local_load") else buffers[0]
            found.append(moved_by_threads(name, where, source, destination, arch))
        elif name in _OF_TENSOR_MEMORY and (tensors := [kind for kind in types if kind.container == "tensor"]):
            held, buffer = tensors[0], side_of(next(kind for kind in types if "memdesc" in (kind.container or "")))
            sides = (buffer, side_of(held)) if name == "tmem_load" else (side_of(held), buffer)
            found.append(Movement(name, where, held.shape, held.element, *sides, Uncounted.TENSOR_MEMORY))
        elif name == "buffer_load_to_local":
            sides = side_of(types[2]), side_of(types[0])
            found.append(Movement(name, where, types[0].shape, types[0].element, *sides, Uncounted.SHARED_MEMORY))
        elif engine := _engine(name):
            for kind in (each for each in buffers if each.element != "i64" or each.size > 2):  # Not barriers.
                buffer, hardware = side_of(kind), Side(engine.value, None)
                sides = (hardware, buffer) if "to_local" in name else (buffer, hardware)
                found.append(Movement(name, where, kind.shape, kind.element, *sides, engine))
    return found


def with_its_whole(kind: Shaped, allocations: Sequence[Shaped]) -> Shaped:
    """Before 3.3 a slice of a buffer does not state the shape of the whole, on which its addresses depend."""
    if kind.container != "!tt.memdesc":
        return kind
    alike = [each for each in allocations if each.element == kind.element]
    if any(sorted(each.shape[-len(kind.shape) :]) == sorted(kind.shape) for each in alike):
        return kind
    wholes = {each.shape[-len(kind.shape) :] for each in alike if each.layout == kind.layout}
    fitting = [whole for whole in wholes if sum(a != b for a, b in zip(whole, kind.shape)) == 1]
    extras = (*kind.extras, "x".join(map(str, fitting[0]))) if len(fitting) == 1 else ("a slice of a buffer",)
    return dataclasses.replace(kind, extras=extras)


def moved_by_threads(name: str, where: Location | None, source: Shaped, destination: Shaped, arch: Target) -> Movement:
    sides = (side_of(source), side_of(destination))
    cost = _cost(name, *sides, bit_width(destination.element), arch)
    return Movement(name, where, destination.shape, destination.element, *sides, cost)


def _is_in_shared_memory(kind: Shaped) -> bool:
    """A `memdesc` may also lie in Blackwell's tensor memory."""
    return "memdesc" in (kind.container or "") and "tensor_memory" not in (kind.layout or "")


def _engine(op_name: str) -> Engine | None:
    return next((engine for part, engine in _BY_HARDWARE.items() if re.search(rf"{part}(?!_wait)", op_name)), None)


def side_of(kind: Shaped) -> Side:
    try:
        encoding = parse_encoding(kind.layout or "", element_bits=bit_width(kind.element))
    except LayoutError:
        return Side((kind.layout or "no layout").partition("<")[0], None)
    # A view of part of a buffer keeps the addresses of the whole.
    whole = next((each for each in kind.extras[1:] if re.fullmatch(r"\d+(x\d+)*", each)), None)
    shape = [int(side) for side in whole.split("x")][-len(kind.shape) :] if whole else kind.shape
    try:
        return Side.of(encoding, shape)
    except LayoutError:
        return Side(str(encoding), None)


def _cost(name: str, source: Side, destination: Side, bits: int, arch: Target) -> MovementCost:
    if source.layout is None or destination.layout is None:
        return Unmodelled()
    try:
        if arch.is_amd or source.padding or destination.padding:
            return uncounted_cost(source.layout, destination.layout, bits)
        if name == "convert_layout":
            return conversion(source.layout, destination.layout, bits)
        if name == "local_load":
            registers, shared, matrix = destination.layout, source.layout, "ldmatrix"
        else:
            has_stmatrix = name.startswith("local") and arch.is_since(90)
            registers, shared, matrix = source.layout, destination.layout, "stmatrix" if has_stmatrix else ""
        by_matrix = matrix_access(registers, shared, bits, matrix) if matrix else None
        return by_matrix or shared_access(registers, shared, bits)
    except LayoutError as error:
        return Unmodelled(str(error))


def uncounted_cost(source: LinearLayout, destination: LinearLayout, bits: int) -> Conversion | Uncounted:
    """Where it goes, with no word on vectors or banks."""
    if source.out_dims != destination.out_dims:
        raise LayoutError(f"the source is a tensor of {source.out_dims} and the destination of {destination.out_dims}")
    if "col" in (*source.in_dims, *destination.in_dims):
        return Uncounted.TENSOR_MEMORY
    if "offset" in (*source.in_dims, *destination.in_dims):
        return Uncounted.SHARED_MEMORY
    needed = conversion(source, destination, bits)
    return Conversion(needed.cost, needed.moves)


def matrix_access(registers: LinearLayout, shared: LinearLayout, bits: int, matrix: str) -> MatrixAccess | None:
    """None where the layouts do not fit that instruction, or a plain access is as wide."""
    if shared_access(registers, shared, bits).vector * bits >= 128:
        return None
    for instruction, transposed in ((matrix, False), (f"{matrix}.trans", True)):
        with contextlib.suppress(LayoutError):
            addresses = stmatrix_addresses(registers, shared, bits, transposed)
            return MatrixAccess(instruction, bank_ways(addresses, 128 // bits, bits))
    return None
