"""A reduced case, and the evidence that a report gives about it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from passlab.model.cell import Release
from passlab.model.notes import Note
from passlab.model.outcome import Result
from passlab.model.program import Program
from passlab.model.target import Target


@dataclass(frozen=True)
class Reduction:
    original: Result  # The user's cell.
    failure: Result  # The reduced script's, where there is one.
    script: str | None = None
    ir: str | None = None
    passes: tuple[str, ...] = ()  # The flags that fail on `ir`; without any, it takes the rest of the pipeline.
    statements: tuple[int, ...] = ()  # Before and after.
    ops: tuple[int, ...] = ()
    tried: int = 0
    minimal: bool = True  # No single edit gives a smaller case that still fails.
    notes: tuple[Note, ...] = ()
    program: Program | None = None  # What `script` was written from.
    checks_result: bool = False  # `script` ends by comparing an element with its right value.
    emulated: Result | None = None  # That of `ir`, where it states a call and so can be run.

    @property
    def ir_shows_the_failure(self) -> bool:
        return self.ir is not None and (self.emulated is not None or not self.failure.status.shows_in_running)


@dataclass(frozen=True)
class Environment:
    release: Release
    arch: Target
    gpu: str | None
    ptxas: str
    python: str
    torch: str | None
    system: str


@dataclass(frozen=True)
class Evidence:
    """Everything here is the result of a run."""

    reduction: Reduction
    releases: tuple[Result, ...]  # The reduced case on each release.
    originals: tuple[Result, ...]  # The user's own launch on each.
    neighbours: tuple[Result, ...]  # The reduced case with one option changed.
    environment: Environment
    timeout: float
    not_run: tuple[Note, ...] = ()
    case: tuple[str, ...] = ()  # What IR that passlab wrote does, in a few lines.


@dataclass
class ShrunkBug:
    reduction: Reduction
    folder: Path
    evidence: Evidence | None = None  # Where a report was written.
    lit_case: Path | None = None
