"""Workarounds for a failure."""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.outcome import Result
from passlab.model.status import Depth


@dataclass(frozen=True)
class ApplyPatches:
    names: tuple[str, ...]


@dataclass(frozen=True)
class SetOption:
    name: str  # num_warps, num_stages or num_ctas.
    value: int
    other_values: tuple[int, ...] = ()  # That work too, and are further from the script's own.


@dataclass(frozen=True)
class DisablePtxasOptimiser:
    """By Triton's variable for that."""


@dataclass(frozen=True)
class DisableBufferOps:
    """By Triton's variable for that, on AMD."""


@dataclass(frozen=True)
class SkipPass:
    name: str


@dataclass(frozen=True)
class ChangeRelease:
    version: str
    is_newer: bool


@dataclass(frozen=True)
class ExcludeConfigs:
    bad: tuple[str, ...]
    total: int


Change = ApplyPatches | SetOption | DisablePtxasOptimiser | DisableBufferOps | SkipPass | ChangeRelease | ExcludeConfigs


@dataclass(frozen=True)
class Workaround:
    change: Change
    verified: bool | None = None  # Whether its results were judged right; None if it was only compiled.
    checked_through: Depth | None = None  # How far all of them were, if it is verified.

    @property
    def same_release(self) -> bool:
        return not isinstance(self.change, ChangeRelease)


@dataclass(frozen=True)
class Remedy:
    failures: tuple[Result, ...]  # The cells of one kernel and release that fail alike.
    workarounds: tuple[Workaround, ...]  # Least intrusive first.
    did_not_help: tuple[Change, ...]
