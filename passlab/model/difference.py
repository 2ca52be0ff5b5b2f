"""How two sets of results differ."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class WrongElements:
    argument: str
    index: tuple[int, ...]  # Of the first.
    found: float
    expected: float
    picture: tuple[str, ...] = ()  # Where they lie.


@dataclass(frozen=True)
class Difference:
    count: int
    total: int
    index: tuple[int, ...]  # Of the first element that differs.
    found: float
    expected: float
    largest: float  # The greatest distance.
    decisive: bool = True
    picture: tuple[str, ...] = ()

    def in_argument(self, name: str) -> WrongElements:
        return WrongElements(name, self.index, self.found, self.expected, self.picture)

    def __str__(self) -> str:
        where = ", ".join(map(str, self.index))
        return f"{self.count} of {self.total} elements differ; [{where}] is {self.found:.9g}, not {self.expected:.9g}"
