"""Ways round a failure."""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.outcome import Result


@dataclass(frozen=True)
class Workaround:
    kind: str  # patch, num_warps, num_stages, num_ctas, ptxas, skip_pass, release or exclude_configs.
    description: str
    line: str  # To paste.
    verified: bool | None = None  # Whether its results were judged right; None if it was only compiled.

    @property
    def same_release(self) -> bool:
        return self.kind != "release"


@dataclass(frozen=True)
class Remedy:
    failures: tuple[Result, ...]  # The cells of one kernel and release that fail alike.
    ways: tuple[Workaround, ...]  # Those that work, least intrusive first.
    failed: tuple[str, ...]  # Those that were tried and do not.
