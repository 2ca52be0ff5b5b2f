"""AMD's layouts: the accumulators and operands of MFMA and WMMA, and rotating and padded shared memory."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from passlab.layout.linear import LayoutError, LinearLayout, log2
from passlab.layout.tiling import HARDWARE, Tile, Vectors, check_order, dim_names, row_major, shape_per_block, times

Padding = tuple[tuple[int, int], ...]  # After each so many elements, so many that are unused.
_WAVE, _WMMA_SIDE = 64, 16


def _check_rank(shape: Sequence[int], rank: int) -> None:
    if len(shape) != rank or rank not in (2, 3):
        raise LayoutError(f"the layout has rank {rank} and the shape is {list(shape)}")


def _operands_axes(index: int, rank: int) -> tuple[int, int]:
    """That which the dot sums over, and the other."""
    return (rank - 1, rank - 2) if index == 0 else (rank - 2, rank - 1)


@dataclass(frozen=True)
class Mfma:
    """The accumulator of CDNA's matrix cores, whose warps have 64 lanes."""

    version: int
    warps_per_cta: Sequence[int]
    instr_shape: Sequence[int]
    transposed: bool = False
    tiles_per_warp: Sequence[int] = ()
    element_bits: int = 32
    cga: Vectors = ()

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        rank, tiles = len(shape), self._tiles(shape)
        rows, columns = rank - 2, rank - 1
        along, across = (rows, columns) if self.transposed else (columns, rows)  # The first lanes lie along a line.
        run, length = 1 if self.element_bits == 64 else 4, self.instr_shape[along - rows]
        tile = Tile(shape, *HARDWARE)
        tile.along("register", across, run)
        tile.along("lane", along, length)
        tile.along("lane", across, _WAVE // length)
        tile.along("register", across, max(self.instr_shape[0] * self.instr_shape[1] // (_WAVE * run), 1))
        tile.along("register", columns, tiles[columns])
        tile.along("warp", columns, self.warps_per_cta[columns])
        tile.along("register", columns, max(shape[columns] // tile.covered[columns], 1))
        tile.along("register", rows, tiles[rows])
        for axis in row_major(rank - 1):
            tile.along("warp", axis, self.warps_per_cta[axis])
        return tile.finish(row_major(rank), self.cga)

    def operand(self, index: int, k_width: int, shape: Sequence[int], blocks: Vectors) -> LinearLayout:
        tiles, (depth, other) = self._tiles(shape), _operands_axes(index, len(shape))
        length, tile = self.instr_shape[index], Tile(shape, *HARDWARE)
        tile.along("register", depth, k_width)
        tile.along("lane", other, length)
        tile.along("lane", depth, _WAVE // length)
        tile.along("register", depth, 16 if length == _WAVE else 1)
        tile.along("register", depth, max(shape[depth] // tile.covered[depth], 1))
        tile.along("register", other, tiles[other])
        tile.across("warp", self.warps_per_cta, row_major(len(shape)), depth)
        return tile.finish([depth, other, *row_major(len(shape) - 2)], blocks)

    def _tiles(self, shape: Sequence[int]) -> Sequence[int]:
        _check_rank(shape, len(self.warps_per_cta))
        if tuple(self.instr_shape[:2]) not in ((32, 32), (16, 16), (64, 4), (4, 64)):
            raise LayoutError(f"no MFMA instruction has the shape {list(self.instr_shape)}")
        _check_rank(shape, len(tiles := self.tiles_per_warp or [1] * len(shape)))
        return tiles

    def __str__(self) -> str:
        instruction = times(self.instr_shape) + ", transposed" * self.transposed
        return f"mfma v{self.version}({times(self.warps_per_cta)} warps, instruction {instruction})"


@dataclass(frozen=True)
class Wmma:
    """The accumulator of RDNA's matrix cores, whose warps have 32 lanes. Its bases count in instructions' tiles."""

    version: int
    warp_bases: Vectors
    transposed: bool = False
    register_bases: Vectors = ()
    instr_shape: Sequence[int] = (16, 16, 16)
    cga: Vectors = ()

    @classmethod
    def with_warps(cls, version: int, warps_per_cta: Sequence[int], tiles_per_warp: Sequence[int] = ()) -> Wmma:
        """As releases up to 3.6 spell it."""
        tile = Tile([1] * len(warps_per_cta), "register", "warp")
        for axis in row_major(len(warps_per_cta)):
            tile.along("register", axis, tiles_per_warp[axis] if len(tiles_per_warp) > axis else 1)
            tile.along("warp", axis, warps_per_cta[axis])
        registers, warps = (tuple(map(tuple, each)) for each in tile.bases.values())
        return cls(version, warps, register_bases=registers)

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        rank, tile = self._rank(shape), Tile(shape, *HARDWARE)
        along, across = (rank - 2, rank - 1) if self.transposed else (rank - 1, rank - 2)
        tile.along("lane", along, _WMMA_SIDE)
        for name, size in (("lane", 2), ("register", 8))[:: 1 if self.version == 1 else -1]:
            tile.along(name, across, size)
        tile.along("register", across, self.instr_shape[0] // _WMMA_SIDE)
        self._spread(tile, None)
        return tile.finish(row_major(rank), self.cga)

    def operand(self, index: int, k_width: int, shape: Sequence[int], blocks: Vectors) -> LinearLayout:
        (depth, other), tile = _operands_axes(index, self._rank(shape)), Tile(shape, *HARDWARE)
        tile.along("register", depth, k_width)
        tile.along("lane", other, _WMMA_SIDE)
        tile.along("lane", depth, 2, broadcast=self.version == 1)
        tile.along("register", depth, max(self.instr_shape[2] // (2 * k_width), 1))
        tile.along("register", other, self.instr_shape[index ^ self.transposed] // _WMMA_SIDE)
        self._spread(tile, depth)
        return tile.finish([depth, other, *row_major(len(shape) - 2)], blocks)

    def _spread(self, tile: Tile, depth: int | None) -> None:
        """Over registers and warps. Those that lie along an operand's `depth` hold copies of it."""
        sides = [0 if axis == depth else side for axis, side in enumerate(tile.covered)]
        for name, group in (("register", self.register_bases), ("warp", self.warp_bases)):
            scaled = [[value * side for value, side in zip(each, sides)] for each in group]
            tile.bases[name] += [each for each in scaled if name == "warp" or any(each)]
        for axis, side in enumerate(sides):
            reach = max((each[axis] for each in (*self.register_bases, *self.warp_bases)), default=0)
            tile.covered[axis] = max(tile.covered[axis], side << reach.bit_length())

    def _rank(self, shape: Sequence[int]) -> int:
        if self.version not in (1, 2, 3) or len(self.instr_shape) != 3:
            raise LayoutError(f"WMMA version {self.version} with instruction {list(self.instr_shape)} is not supported")
        for rank in {len(each) for each in (*self.warp_bases, *self.register_bases)} or {len(shape)}:
            _check_rank(shape, rank)
        return len(shape)

    def __str__(self) -> str:
        warps = times([1 << sum(map(bool, axis)) for axis in zip(*self.warp_bases)]) or "1"
        return f"wmma v{self.version}({warps} warps{', transposed' * self.transposed})"


@dataclass(frozen=True)
class RotatingShared:
    """Like `SwizzledShared`, but each further block of phases has its number XORed into them."""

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
            block, phase = divmod(vector[row] // self.per_phase, self.max_phase)
            vector[column] ^= self.vec * (phase ^ block % self.max_phase) % local[column]
        return tile.finish(self.order, self.cga)

    def __str__(self) -> str:
        return f"rotating shared(vec {self.vec}, perPhase {self.per_phase}, maxPhase {self.max_phase})"


@dataclass(frozen=True)
class PaddedShared:
    """Padding is not linear. `to_linear` gives the offsets without it, and `padded` adds it."""

    padding: Padding
    bases: dict[str, Vectors] = dataclasses.field(hash=False)

    @classmethod
    def in_order(cls, padding: Padding, shape: Sequence[int], order: Sequence[int], cga: Vectors = ()) -> PaddedShared:
        tile = Tile(shape, "offset")
        tile.across("offset", shape_per_block(shape, cga), order)
        return cls(padding, {name: tuple(group) for name, group in tile.finish(order, cga).bases.items()})

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        for pair in self.padding:
            for each in pair:
                log2(each, "an interval or its padding")
        return LinearLayout.from_bases(self.bases, dim_names(len(shape)), shape)

    def padded(self, offset: int) -> int:
        return padded(offset, self.padding)

    def __str__(self) -> str:
        return f"padded shared({', '.join(f'{more} after each {interval}' for interval, more in self.padding)})"


def padded(offset: int, padding: Padding) -> int:
    return offset + sum(offset // interval * more for interval, more in padding)
