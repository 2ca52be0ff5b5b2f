"""A cell: one launch, for one release, architecture and set of options."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from passlab.model.launch import Launch
from passlab.model.launch_options import with_parameters
from passlab.model.target import Target


@dataclass(frozen=True)
class Release:
    version: str
    python: str | None = None  # Set where the user named another Python.

    def __str__(self) -> str:
        return f"{self.version} ({self.python})" if self.python else self.version

    @property
    def order(self) -> tuple[bool, tuple[int, ...]]:
        return self.python is not None, version_tuple(self.version)


def version_tuple(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])


class CellKey(NamedTuple):
    """Names a cell within one sweep."""

    release: Release
    arch: Target
    source: str  # The launch's `source_key`.
    num_warps: int | None
    num_stages: int | None


@dataclass(frozen=True)
class Cell:
    """One launch, for one release, architecture and set of options."""

    release: Release
    arch: Target
    launch: Launch | None  # None where the script failed before any launch.
    num_warps: int | None = None
    num_stages: int | None = None

    @property
    def kernel(self) -> str | None:
        return self.launch.kernel if self.launch else None

    @property
    def key(self) -> CellKey:
        source = self.launch.source_key if self.launch else ""
        return CellKey(self.release, self.arch, source, self.num_warps, self.num_stages)

    def __str__(self) -> str:
        return f"{self.release}, {self.arch}, {self.num_warps} warps, {self.num_stages} stages"

    def with_option(self, name: str, value: int) -> Cell:
        """`name` is num_warps, num_stages or num_ctas."""
        change: dict[str, Any] = {name: value}
        launch = self.launch and with_parameters(self.launch, change)
        if name == "num_ctas" and launch:
            return dataclasses.replace(self, launch=dataclasses.replace(launch, num_ctas=value))
        return dataclasses.replace(self, launch=launch, **change)
