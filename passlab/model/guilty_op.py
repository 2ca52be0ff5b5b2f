"""The op of the final TTGIR whose lowering is wrong, and what that lowering does."""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.launch import Location

Element = tuple[int, ...]  # Its coordinates in the op's source. Empty for none.
Bases = dict[str, tuple[Element, ...]]


@dataclass(frozen=True)
class Window:
    """Some rows and columns of the op's result, with the element that each position should hold, and does."""

    rows: tuple[tuple[int, ...], ...]
    columns: tuple[int, ...]
    promised: tuple[tuple[Element, ...], ...]
    real: tuple[tuple[Element, ...], ...]


@dataclass(frozen=True)
class RecoveredMap:
    """From each place of the result, in registers or in shared memory, to the element of the source that it holds."""

    source_shape: tuple[int, ...]
    shape: tuple[int, ...]
    promised: Bases
    real: Bases | None  # None where it is not linear.
    wrong_places: int
    places: int
    window: Window


@dataclass(frozen=True)
class GuiltyOp:
    name: str
    location: Location | None
    moves: RecoveredMap | None = None
