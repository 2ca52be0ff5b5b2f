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


@dataclass(frozen=True)
class Mismatch:
    argument: str
    difference: Difference

    @property
    def elements(self) -> WrongElements:
        difference = self.difference
        return WrongElements(self.argument, difference.index, difference.found, difference.expected, difference.picture)


@dataclass(frozen=True)
class OutputTolerance:
    argument: str
    relative: float


@dataclass(frozen=True)
class Tolerance:
    """How closely a result had to match the reference in its loosest output, and on how much of the grid."""

    relative: float
    coarsest: str | None  # The coarsest type that an inexact value was rounded to. None if all was exact.
    longest_sum: int
    programs_run: int
    programs: int
    tighter: tuple[OutputTolerance, ...] = ()  # The outputs that were held to less.
