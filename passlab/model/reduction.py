"""A reduced case, and the evidence that a report gives about it."""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.outcome import Result
from passlab.model.program import Program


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
    notes: tuple[str, ...] = ()
    program: Program | None = None  # What `script` was written from.


@dataclass(frozen=True)
class Evidence:
    """Everything here is the result of a run."""

    reduction: Reduction
    releases: tuple[Result, ...]  # The reduced case on each release.
    originals: tuple[Result, ...]  # The user's own launch on each.
    neighbours: tuple[Result, ...]  # The reduced case with one option changed.
    environment: dict[str, str]
    timeout: float
    not_run: tuple[str, ...] = ()
