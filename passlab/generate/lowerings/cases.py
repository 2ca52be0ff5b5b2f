"""What follows from a case: its layouts as objects, and the type of each tensor in it."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from passlab.layout import (
    Blocked,
    DotOperand,
    Encoding,
    LayoutError,
    Linear,
    LinearLayout,
    Mma,
    NvmmaShared,
    Slice,
    SwizzledShared,
    parse_encoding,
)
from passlab.layout.spelling import attribute
from passlab.layout.tiling import HARDWARE, Vectors, row_major, shape_per_block, unflatten
from passlab.model.proof import LayoutCase, LayoutOp

T = TypeVar("T")
Shape = tuple[int, ...]
POINTER = "!tt.ptr<i8>"


class Element(NamedTuple):
    bits: int
    in_memory: str  # The type that the kernel loads it as,
    in_calls: str  # and Triton's name for that.

    @property
    def is_float(self) -> bool:
        return "f" in self.in_memory


ELEMENTS = {
    "i1": Element(1, "i8", "i8"),
    **{f"i{bits}": Element(bits, f"i{bits}", f"i{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": Element(bits, f"f{bits}", f"fp{bits}") for bits in (16, 32, 64)},
    "bf16": Element(16, "bf16", "bf16"),
    "f8E5M2": Element(8, "f8E5M2", "fp8e5"),
    POINTER: Element(64, "i64", "i64"),
}


class Tile(NamedTuple):
    """The type of a value in registers or in shared memory. A scalar has no layout."""

    shape: Shape
    element: str
    layout: Encoding | None


_parsed = functools.lru_cache(256)(parse_encoding)


def layouts_of(case: LayoutCase) -> dict[str, Encoding]:
    return {role: _parsed(text) for role, text in case.layouts.items()}


def with_layouts(case: LayoutCase, layouts: Mapping[str, Encoding]) -> LayoutCase:
    return dataclasses.replace(case, layouts={role: attribute(each) for role, each in layouts.items()})


def result_shape(case: LayoutCase) -> Shape:
    match case.op:
        case LayoutOp.TRANS:
            return permuted(case.shape, case.order)
        case LayoutOp.RESHAPE | LayoutOp.GATHER:
            return case.second_shape
        case LayoutOp.REDUCE:
            return case.shape[: case.axis] + case.shape[case.axis + 1 :]
        case LayoutOp.DOT:
            return (*case.shape[:-1], case.second_shape[-1])
    return case.shape


def shape_of(case: LayoutCase, role: str) -> Shape:
    if role == "result":
        return result_shape(case)
    return case.shape if role in ("source", "shared") else case.second_shape


def result_of(case: LayoutCase) -> Tile:
    layouts, shape = layouts_of(case), result_shape(case)
    source, layout = layouts["source"], layouts.get("result") or layouts.get("indices")
    if case.op is LayoutOp.DOT:
        return Tile(shape, {"i8": "i32", "f64": "f64"}.get(case.element, "f32"), layout)
    if case.op is LayoutOp.REDUCE:
        return Tile(shape, case.element, Slice(case.axis, source) if shape else None)
    if case.op is LayoutOp.TRANS and layout is None:
        layout = transposed(source, case.shape, case.order)
    if case.op is LayoutOp.RESHAPE:
        layout = _reshaped(source, case.shape, shape)
    return Tile(shape, case.element, layout or source)


def argument_types(case: LayoutCase) -> dict[str, str]:
    """The element of each argument that a kernel may have."""
    result = result_of(case).element
    return {"x": case.element, "y": case.element, "indices": "i32", "out": result, "expected": result}


def permuted(values: Sequence[T], order: Sequence[int]) -> tuple[T, ...]:
    return tuple(values[axis] for axis in order)


def transposed(layout: Encoding, shape: Shape, order: Sequence[int]) -> Encoding:
    """The layout in which the transpose moves nothing."""

    def turned(vectors: Sequence[Sequence[int]]) -> Vectors:
        return tuple(permuted(each, order) for each in vectors)

    match layout:
        case Blocked(registers, lanes, warps, fastest, cga):
            sizes = turned([registers, lanes, warps])
            return Blocked(sizes[0], sizes[1], sizes[2], [order.index(axis) for axis in fastest], turned(cga))
        case SwizzledShared():
            fastest = [order.index(axis) for axis in layout.order]
            return dataclasses.replace(layout, order=fastest, cga=turned(layout.cga))
        case NvmmaShared():
            return dataclasses.replace(layout, transposed=not layout.transposed, cga=turned(layout.cga))
    return Linear({name: turned(group) for name, group in layout.to_linear(shape).bases.items()})


def _reshaped(layout: Encoding, shape: Shape, new_shape: Shape) -> Encoding:
    def moved(vector: Sequence[int]) -> Shape:
        index = sum(value * math.prod(shape[axis + 1 :]) for axis, value in enumerate(vector))
        return tuple(unflatten(index, new_shape))

    linear = Linear({name: tuple(map(moved, group)) for name, group in layout.to_linear(shape).bases.items()})
    return (isinstance(layout, Blocked) and _as_blocked(linear.to_linear(new_shape), new_shape)) or linear


def _as_blocked(linear: LinearLayout, shape: Shape) -> Blocked | None:
    """Only in row-major order, with no copies and no cluster, which is what old releases infer for a reshape."""
    bases = linear.bases
    if bases["block"] or not linear.is_injective():
        return None
    lanes, warps = (
        [1 << sum(bool(each[axis]) for each in bases[name]) for axis in range(len(shape))] for name in HARDWARE[1:]
    )
    registers = []
    for axis, side in enumerate(shape):
        by_threads = [each[axis] for name in HARDWARE[1:] for each in bases[name] if each[axis]]
        registers.append(min(by_threads, default=side))
    blocked = Blocked(registers, lanes, warps, row_major(len(shape)))
    return blocked if blocked.to_linear(shape) == linear else None


def in_cluster(layout: Encoding, cga: Vectors, shape: Shape) -> Encoding:
    """`layout` is for one block's share of `shape`."""
    if isinstance(layout, Slice):
        dim = layout.dim
        wider = tuple((*each[:dim], 0, *each[dim:]) for each in cga)
        return Slice(dim, in_cluster(layout.parent, wider, (*shape[:dim], 1, *shape[dim:])))
    if isinstance(layout, DotOperand):
        return dataclasses.replace(layout, parent=in_cluster(layout.parent, cga, shape))
    if isinstance(layout, Linear):
        share = shape_per_block(shape, cga)
        return Linear({**layout.bases, "block": tuple(tuple(map(math.prod, zip(each, share))) for each in cga)})
    assert isinstance(layout, (Blocked, Mma, SwizzledShared, NvmmaShared))
    return dataclasses.replace(layout, cga=cga)


def root_of(layout: Encoding) -> Encoding:
    return root_of(layout.parent) if isinstance(layout, (Slice, DotOperand)) else layout


def family(layout: Encoding) -> str:
    match layout:
        case Blocked():
            return "blocked"
        case Mma(version):
            return f"mma v{version}"
        case Slice(_, parent):
            return f"slice of {family(parent)}"
        case DotOperand(side, parent):
            return f"{('left', 'right')[side]} operand of {family(parent)}"
        case SwizzledShared():
            return "swizzled" if layout.max_phase > 1 else "not swizzled"
        case NvmmaShared():
            return "transposed nvmma" if layout.transposed else "nvmma"
        case Linear():
            return "linear"
    raise LayoutError(f"no case has {layout}")


def has_copies(tile: Tile) -> bool:
    """Whether some element is held in two places. Old releases also have registers for what lies beyond the tensor."""
    if tile.layout is None:
        return True
    sizes = tile.layout.size_per_thread if isinstance(tile.layout, Blocked) else ()
    overhangs = any(size > side for size, side in zip(sizes, tile.shape))
    return overhangs or not tile.layout.to_linear(tile.shape).is_injective()
