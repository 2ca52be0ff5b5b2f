"""Fits the tile that an encoding describes to a tensor's shape, and spreads it over the blocks of a cluster."""

from __future__ import annotations

import math
from collections.abc import Sequence

from passlab.layout.linear import LayoutError, LinearLayout, log2

Vectors = tuple[tuple[int, ...], ...]
HARDWARE = ("register", "lane", "warp")


def row_major(rank: int) -> list[int]:
    return list(reversed(range(rank)))


def times(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))


def dim_names(rank: int) -> list[str]:
    return [f"dim{axis}" for axis in range(rank)]


def check_order(order: Sequence[int], rank: int) -> None:
    if sorted(order) != list(range(rank)):
        raise LayoutError(f"the order {list(order)} is not a permutation of a rank-{rank} tensor's dimensions")


class Tile:
    """Bases being gathered. Each call lays more bits of an input along an axis, beyond what is covered so far."""

    def __init__(self, shape: Sequence[int], *inputs: str) -> None:
        for side in shape:
            log2(side, f"each side of the shape {list(shape)}")
        self.shape = list(shape)
        self.covered = [1] * len(shape)
        self.bases: dict[str, list[list[int]]] = {name: [] for name in inputs}

    def along(self, name: str, axis: int, size: int, broadcast: bool = False) -> None:
        for _ in range(log2(size, f"the number of {name}s along dimension {axis}")):
            vector = [0] * len(self.shape)
            if not broadcast:
                vector[axis] = self.covered[axis]
                self.covered[axis] *= 2
            self.bases[name].append(vector)

    def across(self, name: str, sizes: Sequence[int], order: Sequence[int], broadcast_axis: int | None = None) -> None:
        if len(sizes) != len(self.shape):
            raise LayoutError(f"the layout has rank {len(sizes)} and the shape {self.shape} has rank {len(self.shape)}")
        check_order(order, len(sizes))
        for axis in order:
            self.along(name, axis, sizes[axis], broadcast=axis == broadcast_axis)

    def finish(self, order: Sequence[int], blocks: Vectors, repeats_in: str | None = None) -> LinearLayout:
        """A tile smaller than its share of the tensor repeats in `order`; one larger holds elements twice."""
        local = shape_per_block(self.shape, blocks)
        for axis in order:
            self.along(repeats_in or next(iter(self.bases)), axis, max(local[axis] // self.covered[axis], 1))
        bases = {
            name: [[value if value < side else 0 for value, side in zip(vector, local)] for vector in group]
            for name, group in self.bases.items()
        }
        bases["block"] = [
            [value * side if value * side < whole else 0 for value, side, whole in zip(vector, local, self.shape)]
            for vector in blocks
        ]
        return LinearLayout.from_bases(bases, dim_names(len(self.shape)), self.shape)


def shape_per_block(shape: Sequence[int], blocks: Vectors) -> list[int]:
    if any(len(vector) != len(shape) for vector in blocks):
        raise LayoutError(f"the cluster's bases {blocks} do not have the rank of the shape {list(shape)}")
    splits = [1 << max((vector[axis] for vector in blocks), default=0).bit_length() for axis in range(len(shape))]
    return [max(side // split, 1) for side, split in zip(shape, splits)]


def blocks_from_split(counts: Sequence[int], splits: Sequence[int], order: Sequence[int]) -> Vectors:
    """A cluster as releases up to 3.5 spell it: CTAsPerCGA, CTASplitNum and CTAOrder."""
    check_order(order, len(counts))
    if len(splits) != len(counts) or any(split > count for split, count in zip(splits, counts)):
        raise LayoutError(f"CTASplitNum {list(splits)} does not divide CTAsPerCGA {list(counts)}")
    tile = Tile(splits, "block")
    for axis in order:
        tile.along("block", axis, splits[axis])
        tile.along("block", axis, counts[axis] // splits[axis], broadcast=True)
    return tuple(map(tuple, tile.bases["block"]))


def unflatten(index: int, shape: Sequence[int]) -> list[int]:
    """Row-major."""
    return [index // math.prod(shape[axis + 1 :]) % side for axis, side in enumerate(shape)]
