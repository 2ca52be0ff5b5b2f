"""The cells that the user asked for, and the one loop over their releases and architectures."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from passlab.model.errors import PasslabError
from passlab.model.jobs import Policy
from passlab.model.notes import Note, NotFetched, NoWheel
from passlab.model.target import DEFAULT_ARCHS, Target
from passlab.session.session import Subject, Variant
from passlab.toolchain import releases
from passlab.toolchain.install import CannotFetch, Unavailable
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import Toolchain

T = TypeVar("T")


@dataclass(frozen=True)
class Axes:
    """An empty tuple keeps the subject's own value."""

    toolchains: tuple[Toolchain, ...]
    archs: tuple[Target, ...] = ()
    warps: tuple[int, ...] = ()
    stages: tuple[int, ...] = ()
    policy: Policy = Policy()
    skip_unavailable: bool = False  # Pass over releases that have no wheel for this Python.

    def variants(self) -> list[Variant]:
        return [Variant(warps, stages) for warps in self.warps or (None,) for stages in self.stages or (None,)]

    def archs_for(self, subject: Subject) -> tuple[Target, ...]:
        return self.archs or subject.own_archs or DEFAULT_ARCHS


def for_each_release_and_arch(
    lab: Lab,
    toolchains: Sequence[Toolchain],
    archs: Sequence[Target],
    visit: Callable[[Host, Target], T],
    *,
    torch: bool,
    keep_hosts: bool = False,
) -> list[T]:
    """Visits run side by side, and their answers come in order. A host ends with its visits, unless it is kept."""

    def on_release(toolchain: Toolchain) -> list[T]:
        opening = contextlib.nullcontext(lab.host(toolchain, torch)) if keep_hosts else lab.open_host(toolchain, torch)
        with opening as host:
            return lab.map(functools.partial(visit, host), archs)

    width = max(2, lab.limits.jobs)  # So that one release is imported while another compiles.
    return [answer for answers in lab.map(on_release, toolchains, width) for answer in answers]


@dataclass
class Fetched:
    toolchains: list[Toolchain] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  # On those that were passed over.


def fetch_all(lab: Lab, axes: Axes) -> Fetched:
    """Fetches the releases before any work, so that one that cannot be had is known at once."""
    fetched = Fetched()
    for toolchain in axes.toolchains:
        try:
            lab.fetch(toolchain)
        except Unavailable as error:
            if not axes.skip_unavailable:
                raise
            fetched.notes.append(NoWheel(error.version))
        else:
            fetched.toolchains.append(toolchain)
    return fetched


def fetch_available(lab: Lab, names: Sequence[str]) -> Fetched:
    """Fetches what it can of some releases, and passes over the rest. With no network, the cached ones still serve."""
    fetched = Fetched()
    for toolchain in releases.resolve(names):
        try:
            lab.fetch(toolchain)
        except Unavailable as error:
            fetched.notes.append(NoWheel(error.version))
        except PasslabError as error:
            cause = error.cause if isinstance(error, CannotFetch) else str(error)
            fetched.notes.append(NotFetched(toolchain.version or "", cause))
        else:
            fetched.toolchains.append(toolchain)
    return fetched
