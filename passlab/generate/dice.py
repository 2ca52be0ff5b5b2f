"""All the chance in a program."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


class Dice:
    """Built on `random()` alone, the one method whose numbers Python keeps from version to version."""

    def __init__(self, streams: Sequence[int], starts: Sequence[int] = (0,)) -> None:
        self._streams = dict(zip(starts, streams))
        self._source = random.Random(streams[0])
        self.draws = 0

    def fraction(self) -> float:
        if self.draws and self.draws in self._streams:
            self._source = random.Random(self._streams[self.draws])
        self.draws += 1
        return self._source.random()

    def chance(self, probability: float) -> bool:
        return self.fraction() < probability

    def below(self, limit: int) -> int:
        return int(self.fraction() * limit)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def recent(self, options: Sequence[T]) -> T:
        """Mostly one of the last, so that steps form chains."""
        return options[-1 - int(self.fraction() ** 3 * len(options))]

    def weighted(self, weights: Mapping[T, float]) -> T:
        left = self.fraction() * sum(weights.values())
        for option, weight in weights.items():
            if (left := left - weight) < 0:
                return option
        return max(weights, key=weights.__getitem__)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return [items[at] for _, at in sorted((self.fraction(), at) for at in range(len(items)))]

    def factors(self, total: int, count: int) -> list[int]:
        """Powers of two whose product is `total`."""
        parts = [1] * count
        for _ in range(total.bit_length() - 1):
            parts[self.below(count)] *= 2
        return parts
