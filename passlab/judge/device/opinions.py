"""What one call says of one cell. `runs` draws the cell's result from all of them."""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.cell import CellKey
from passlab.model.difference import WrongElements
from passlab.model.problems import Problem
from passlab.model.reasons import BinariesAgree, Reason, RunAgrees


@dataclass(frozen=True)
class Right:
    reason: RunAgrees | BinariesAgree
    peers: frozenset[CellKey] = frozenset()  # The cells that it agrees with, itself among them.


@dataclass(frozen=True)
class Unsure:
    reason: Reason
    peers: frozenset[CellKey] = frozenset()


@dataclass(frozen=True)
class Wrong:
    problem: Problem
    guilty: str | None = None
    error: WrongElements | None = None


Opinion = Right | Unsure | Wrong
