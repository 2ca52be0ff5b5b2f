"""What the compiler made of a kernel, as far as that bears on its speed. These records are public."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

from passlab.model.launch import Location

REGISTERS, SHUFFLES, SHARED_MEMORY = "registers", "shuffles", "shared memory"


@dataclass(frozen=True)
class GlobalAccess:
    location: Location | None
    kind: str  # "load" or "store".
    bits: int | None  # That one instruction moves for one thread. None for TMA, which moves a tile.
    instructions: int


@dataclass(frozen=True)
class Dot:
    location: Location | None
    unit: str  # "tcgen05", "wgmma", "mma.sync", "mfma" or "wmma"; or "fma", with no matrix unit.


@dataclass(frozen=True)
class LayoutConversion:
    location: Location | None
    tensor: str
    through: str | None  # None if it takes no shared memory, and its layouts do not tell more.


@dataclass(frozen=True)
class BankConflict:
    location: Location | None
    op: str
    ways: int


@dataclass(frozen=True)
class Barriers:
    location: Location | None
    count: int


@dataclass(frozen=True)
class Loop:
    location: Location | None
    pipelined: bool


@dataclass(frozen=True)
class Metrics:
    """Instructions are counted as they are written, not as often as they run."""

    registers: int | None
    spills: int | None
    shared_bytes: int
    barriers: int
    accesses: tuple[GlobalAccess, ...]
    dots: tuple[Dot, ...]
    conversions: tuple[LayoutConversion, ...]
    bank_conflicts: tuple[BankConflict, ...] | None  # None for AMD, whose banks are not modelled.
    barriers_by_line: tuple[Barriers, ...]
    loops: tuple[Loop, ...]
    location: Location | None  # Of the kernel's definition.


Relocate = Callable[[Location | None], Location | None]


def relocated(metrics: Metrics, relocate: Relocate) -> Metrics:
    lists = {name: items for name, items in vars(metrics).items() if isinstance(items, tuple)}
    moved = {
        name: tuple(dataclasses.replace(each, location=relocate(each.location)) for each in items)
        for name, items in lists.items()
    }
    return dataclasses.replace(metrics, location=relocate(metrics.location), **moved)  # type: ignore[arg-type]
