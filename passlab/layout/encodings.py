"""Triton's layout attributes, and the linear layout that each gives a shape.

`cga` holds the bases of the blocks of a cluster, in units of one block's share of the tensor.
"""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from passlab.layout.amd import Mfma, PaddedShared, RotatingShared, Wmma
from passlab.layout.linear import LayoutError, LinearLayout, log2
from passlab.layout.tensor_memory import TensorMemory, TensorMemoryScales
from passlab.layout.tiling import (
    HARDWARE,
    Tile,
    Vectors,
    check_order,
    dim_names,
    row_major,
    shape_per_block,
    times,
    unflatten,
)

_MOST_PER_COPY = 256  # A TMA box is at most this long in each dimension, and shared tiles are made of boxes.


@dataclass(frozen=True)
class Blocked:
    size_per_thread: Sequence[int]
    threads_per_warp: Sequence[int]
    warps_per_cta: Sequence[int]
    order: Sequence[int]
    cga: Vectors = ()

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        tile = Tile(shape, *HARDWARE)
        tile.across("register", self.size_per_thread, self.order)
        local = shape_per_block(shape, self.cga)  # A thread has no registers for what lies outside the tensor.
        tile.bases["register"] = [each for each in tile.bases["register"] if all(map(operator.lt, each, local))]
        tile.across("lane", self.threads_per_warp, self.order)
        tile.across("warp", self.warps_per_cta, self.order)
        return tile.finish(self.order, self.cga)

    def __str__(self) -> str:
        sizes = map(times, (self.size_per_thread, self.threads_per_warp, self.warps_per_cta))
        return "blocked({} a thread, {} lanes, {} warps)".format(*sizes)


@dataclass(frozen=True)
class Mma:
    """The accumulator of Ampere's `mma` (version 2) or Hopper's `wgmma` (version 3)."""

    version: int
    warps_per_cta: Sequence[int]
    instr_shape: Sequence[int]
    cga: Vectors = ()

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        rank = self._rank(shape)
        rows, columns = self.instr_shape[-2:] if self.version == 2 else self.instr_shape[:2]
        tile = _fragment(shape, rank - 1, rank - 2, 2, rows, columns)
        tile.across("warp", self.warps_per_cta, self._warp_order)
        return tile.finish(row_major(rank), self.cga)

    def _rank(self, shape: Sequence[int]) -> int:
        if self.version not in (2, 3) or len(self.instr_shape) < 2:
            raise LayoutError(f"MMA version {self.version} with instruction {list(self.instr_shape)} is not supported")
        if len(shape) != len(self.warps_per_cta) or len(shape) < 2:
            raise LayoutError(f"the layout has warps {list(self.warps_per_cta)} and the shape is {list(shape)}")
        return len(shape)

    @property
    def _warp_order(self) -> list[int]:
        order = row_major(len(self.warps_per_cta))
        return order if self.version == 2 else [order[1], order[0], *order[2:]]  # A warp group lies along rows.

    def __str__(self) -> str:
        return f"mma v{self.version}({times(self.warps_per_cta)} warps, instruction {times(self.instr_shape)})"


def _fragment(shape: Sequence[int], inner: int, outer: int, run: int, across: int, along: int) -> Tile:
    """One instruction's share: four lanes side by side, each with `run` elements, in eight lines."""
    tile = Tile(shape, *HARDWARE)
    tile.along("register", inner, run)
    tile.along("lane", inner, 4)
    tile.along("lane", outer, 8)
    tile.along("register", outer, across // 8)
    tile.along("register", inner, along // (4 * run))
    return tile


@dataclass(frozen=True)
class DotOperand:
    op_idx: int
    parent: Encoding
    k_width: int = 0

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        parent, rank = self.parent, len(shape)
        if self.op_idx not in (0, 1) or rank < 2 or not isinstance(parent, (Mma, Mfma, Wmma, Blocked)):
            raise LayoutError(f"no operand {self.op_idx} of shape {list(shape)} for a dot in the layout {parent}")
        depth, other = (rank - 1, rank - 2) if self.op_idx == 0 else (rank - 2, rank - 1)
        blocks = tuple(tuple(0 if axis == depth else value for axis, value in enumerate(each)) for each in parent.cga)
        if isinstance(parent, (Mfma, Wmma)):
            log2(self.k_width, "kWidth")
            return parent.operand(self.op_idx, self.k_width, shape, blocks)
        if isinstance(parent, Mma):
            parent._rank(shape)
            log2(self.k_width, "kWidth")
            tile = _fragment(shape, depth, other, self.k_width, 16 if self.op_idx == 0 else 8, 8 * self.k_width)
            tile.across("warp", parent.warps_per_cta, parent._warp_order, depth)
            return tile.finish([depth, other, *row_major(rank - 2)], blocks)
        tile = Tile(shape, *HARDWARE)
        sizes = [shape[depth] if axis == depth else size for axis, size in enumerate(parent.size_per_thread)]
        tile.across("register", sizes, parent.order)
        tile.across("lane", parent.threads_per_warp, parent.order, depth)
        tile.across("warp", parent.warps_per_cta, parent.order, depth)
        return tile.finish(parent.order, blocks)

    def __str__(self) -> str:
        return f"{('left', 'right')[self.op_idx % 2]} operand of {self.parent}"


@dataclass(frozen=True)
class Slice:
    """What is left of `parent` once a reduction has removed `dim`."""

    dim: int
    parent: Encoding

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        if not 0 <= self.dim <= len(shape):
            raise LayoutError(f"cannot slice dimension {self.dim} from a tensor of rank {len(shape) + 1}")
        whole = self.parent.to_linear([*shape[: self.dim], 1, *shape[self.dim :]]).bases
        bases = {name: [each[: self.dim] + each[self.dim + 1 :] for each in group] for name, group in whole.items()}
        bases["register"] = [each for each in bases.get("register", ()) if any(each)]
        return LinearLayout.from_bases(bases, dim_names(len(shape)), shape)

    def __str__(self) -> str:
        return f"{self.parent} without dimension {self.dim}"


@dataclass(frozen=True)
class Linear:
    """Bases spelled out: by register, lane, warp and block; or, for shared memory, by offset and block."""

    bases: dict[str, Vectors] = dataclasses.field(hash=False)

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        names = dim_names(len(shape))
        own = LinearLayout.from_bases(self.bases, names)
        if list(own.out_dims.values()) == list(shape):
            return own
        tile = Tile(shape, *self.bases)
        tile.covered = list(own.out_dims.values())
        first = next(iter(self.bases))
        moving = [axis for each in self.bases[first] for axis, value in enumerate(each) if value]
        for axis in dict.fromkeys([*moving, *row_major(len(shape))]):
            tile.along(first, axis, max(shape[axis] // tile.covered[axis], 1))
        bases = {}
        for name, group in self.bases.items():
            fitted = [[value if value < side else 0 for value, side in zip(each, shape)] for each in group]
            kept = [new for old, new in zip(group, fitted) if name != first or any(new) or not any(old)]
            bases[name] = kept + tile.bases[name]
        return LinearLayout.from_bases(bases, names, shape)

    def __str__(self) -> str:
        return (
            "linear("
            + "; ".join(f"{name} {' '.join(map(_point, group))}" for name, group in self.bases.items() if group)
            + ")"
        )


def _point(vector: Sequence[int]) -> str:
    return "(" + ",".join(map(str, vector)) + ")"


@dataclass(frozen=True)
class SwizzledShared:
    """Row r is stored with its groups of `vec` elements permuted by XOR with (r // per_phase) % max_phase."""

    vec: int
    per_phase: int
    max_phase: int
    order: Sequence[int]
    cga: Vectors = ()

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        for name in ("vec", "per_phase", "max_phase"):
            log2(getattr(self, name), name)
        check_order(self.order, len(shape))
        local, tile = shape_per_block(shape, self.cga), Tile(shape, "offset")
        tile.across("offset", local, self.order)
        for vector in tile.bases["offset"] if len(shape) > 1 else ():
            column, row = self.order[:2]
            vector[column] ^= self.vec * (vector[row] // self.per_phase % self.max_phase) % local[column]
        return tile.finish(self.order, self.cga)

    def __str__(self) -> str:
        if self.max_phase == 1:
            return "shared, not swizzled"
        return f"shared(vec {self.vec}, perPhase {self.per_phase}, maxPhase {self.max_phase})"


@dataclass(frozen=True)
class NvmmaShared:
    """The layout that `wgmma` and TMA use: chunks one swizzle wide, each stored whole before the next."""

    swizzle_bytes: int
    element_bits: int
    transposed: bool = False
    fp4_padded: bool = False
    cga: Vectors = ()

    @property
    def chunk_columns(self) -> int:
        return 8 * self.swizzle_bytes // self.element_bits // (1 + self.fp4_padded)

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        if self.swizzle_bytes not in (0, 32, 64, 128) or self.element_bits not in (8, 16, 32, 64):
            raise LayoutError(f"no {self.swizzle_bytes}-byte swizzle of {self.element_bits}-bit elements")
        rank, tile = len(shape), Tile(shape, "offset")
        box = [min(side, _MOST_PER_COPY) for side in shape_per_block(shape, self.cga)]
        if self.swizzle_bytes == 0:
            tile.across("offset", box, row_major(rank))
            return tile.finish(row_major(rank), self.cga)
        axes = [*range(1, rank), 0] if self.transposed else list(range(rank))  # From slowest to fastest.
        narrow, box[axes[-1]] = box[axes[-1]] < self.chunk_columns, self.chunk_columns
        rows, columns = (math.prod(box[:-1]), box[-1])[:: -1 if self.transposed else 1]
        if narrow or rows < 8:
            raise LayoutError(
                f"a {self.swizzle_bytes}-byte swizzle needs 8 rows of {self.chunk_columns}; the shape is {list(shape)}"
            )
        for row, column in self._box_bases(rows, columns):
            at = dict(zip(axes, unflatten(row * columns + column, [box[axis] for axis in axes])))
            tile.bases["offset"].append([at[axis] for axis in range(rank)])
        tile.covered = box
        return tile.finish(range(rank), self.cga)

    def _box_bases(self, rows: int, columns: int) -> list[tuple[int, int]]:
        """Along a row, then down the rows with their 16-byte groups permuted, then to any further chunks."""
        group, phases = 128 // self.element_bits, self.swizzle_bytes // 16
        points = [(0, 1 << bit) for bit in range(log2(group * phases))]
        points += [(1 << bit, group * ((phases << bit) // 8 % phases)) for bit in range(log2(rows))]
        if self.fp4_padded:  # Of each 16 bytes only the first 8 hold data.
            points = [(row, column // 16 * 8 + column % 8) for row, column in points]
        return points + [(0, 1 << bit) for bit in range(log2(self.chunk_columns), log2(columns))]

    def __str__(self) -> str:
        return f"shared({self.swizzle_bytes}-byte swizzle{', transposed' if self.transposed else ''})"


_Amds = Mfma | Wmma | RotatingShared | PaddedShared
Encoding = (
    Blocked
    | Mma
    | DotOperand
    | Slice
    | Linear
    | SwizzledShared
    | NvmmaShared
    | _Amds
    | TensorMemory
    | TensorMemoryScales
)


def is_amds(encoding: Encoding) -> bool:
    if isinstance(encoding, (DotOperand, Slice)):
        return is_amds(encoding.parent)
    return isinstance(encoding, _Amds)
