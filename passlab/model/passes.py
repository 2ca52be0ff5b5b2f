"""The steps of one compile, each with what it made."""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.cell import Cell
from passlab.model.compiled import Step
from passlab.model.notes import Note
from passlab.model.outcome import Result


@dataclass(frozen=True)
class Stage:
    """The front end, a pass, or a step of LLVM's."""

    step: Step
    text: str


@dataclass(frozen=True)
class Pipeline:
    result: Result
    stages: tuple[Stage, ...]  # Of a failing cell, those before the guilty one.
    cells: tuple[Cell, ...]  # All that could have been chosen.
    notes: tuple[Note, ...] = ()

    def around(self, name: str) -> list[tuple[Stage, Stage]]:
        """The input and the output of each run of a pass."""
        return [pair for pair in zip(self.stages, self.stages[1:]) if pair[1].step.name == name]
