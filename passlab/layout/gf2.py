"""Vectors over GF(2) as integers: addition is XOR."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


class Span:
    """A subspace that can say which of the vectors added to it sum to a given one."""

    __slots__ = ("_count", "_pivots")

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self._pivots: dict[int, tuple[int, int]] = {}  # By leading bit: a vector, and the mask of those it sums.
        self._count = 0
        for vector in vectors:
            self.add(vector)

    def add(self, vector: int) -> bool:
        """Whether it was new. One that was not is never used in a solution."""
        parts = 1 << self._count
        self._count += 1
        while pivot := self._pivots.get(vector.bit_length()):
            vector, parts = vector ^ pivot[0], parts ^ pivot[1]
        if vector:
            self._pivots[vector.bit_length()] = vector, parts
        return bool(vector)

    def solve(self, vector: int) -> int | None:
        parts = 0
        while pivot := self._pivots.get(vector.bit_length()):
            vector, parts = vector ^ pivot[0], parts ^ pivot[1]
        return None if vector else parts

    def __contains__(self, vector: int) -> bool:
        return self.solve(vector) is not None

    @property
    def rank(self) -> int:
        return len(self._pivots)


def combine(vectors: Sequence[int], mask: int) -> int:
    total = 0
    for index in range(mask.bit_length()):
        if mask >> index & 1:
            total ^= vectors[index]
    return total


def all_sums(vectors: Iterable[int]) -> list[int]:
    """`combine(vectors, mask)` for every mask, in order."""
    sums = [0]
    for vector in vectors:
        sums += [each ^ vector for each in sums]
    return sums
