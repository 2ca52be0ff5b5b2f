"""The known compiler bugs that patches recognise in IR. Layouts are given by their short names."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True)
class MaskInOtherLayout:
    mask: str
    values: str


@dataclass(frozen=True)
class MmaToMma:
    source: str
    destination: str


@dataclass(frozen=True)
class Tile:
    rows: int
    columns: int
    layout: str


@dataclass(frozen=True)
class StmatrixAborts:
    tile: Tile
    least_width: int
    error: str


@dataclass(frozen=True)
class StmatrixMisplaces:
    tile: Tile
    steps: tuple[int, ...]
    right_steps: tuple[int, ...]


class StmatrixNeed(Enum):
    WIDE_INSTRUCTIONS = auto()
    ROWS_FOR_EACH_WARP = auto()
    WARPS_SPAN_COLUMNS = auto()


@dataclass(frozen=True)
class StmatrixUnfit:
    tile: Tile
    need: StmatrixNeed
    least_width: int


class Trigger(Enum):
    """What may set off a known bug."""

    REDUCTION_CANNOT_LEAVE_LOOP = auto()
    UPDATED_BEFORE_INNER_LOOP_ENDS = auto()
    STARTS_AS_OUTER_COUNTER = auto()
    ATOMIC_MAY_OVERWRITE_OPERAND = auto()
    SUM_IS_NO_DOT = auto()
    DOT_TOO_SHALLOW = auto()
    DOT_WITH_WRONG_ACCUMULATOR = auto()
    CAST_BETWEEN_FP8_TYPES = auto()
    GATHER_SPANS_WARPS = auto()


KnownDefect = Trigger | MaskInOtherLayout | MmaToMma | StmatrixAborts | StmatrixMisplaces | StmatrixUnfit
