"""Blackwell's tensor memory: 128 rows, in each of which a column here is one element."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from passlab.layout.linear import LayoutError, LinearLayout, log2
from passlab.layout.tiling import Tile, Vectors, shape_per_block


def _tile(shape: Sequence[int]) -> Tile:
    if len(shape) != 2:
        raise LayoutError(f"tensor memory holds matrices, and the shape is {list(shape)}")
    return Tile(shape, "row", "col")


@dataclass(frozen=True)
class TensorMemory:
    block_m: int
    block_n: int
    col_stride: int = 1
    two_ctas: bool = False
    fp4_padded: bool = False
    cga: Vectors = ()

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        tile, (rows, columns) = _tile(shape), shape_per_block(shape, self.cga)[:2]
        if self.block_m not in (64, 128) or rows < self.block_m:
            raise LayoutError(f"blocks of {self.block_m} rows do not fit tensor memory and the shape {list(shape)}")
        width, is_halved = min(self.block_n, columns), self.block_m == 64 and self.two_ctas
        tile.along("col", 1, self.col_stride << self.fp4_padded, broadcast=True)
        tile.along("col", 1, width >> is_halved)
        tile.along("row", 0, self.block_m)
        if is_halved:  # The right half of a block lies below its left.
            tile.along("row", 1, 2)
        elif self.block_m == 64:  # Each warp uses 16 of its 32 rows, so the next block can have the others.
            tile.along("row", 0 if rows > 64 else 1, 2, broadcast=rows == 64 and columns == width)
            tile.bases["row"].insert(log2(16), tile.bases["row"].pop())
        return tile.finish([0, 1], self.cga, repeats_in="col")

    def __str__(self) -> str:
        return f"tensor memory({self.block_m}x{self.block_n} blocks)"


@dataclass(frozen=True)
class TensorMemoryScales:
    """The scales of a scaled dot, of which each of four warps has a copy."""

    cga: Vectors = ()

    def to_linear(self, shape: Sequence[int]) -> LinearLayout:
        tile = _tile(shape)
        tile.along("row", 0, 32)
        tile.along("row", 0, 4, broadcast=True)
        tile.along("col", 1, 4)
        tile.along("col", 0, 2)
        return tile.finish([0, 1], self.cga, repeats_in="col")

    def __str__(self) -> str:
        return "tensor memory for scales"
