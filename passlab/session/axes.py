"""The releases, architectures and options that the user asked for."""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.errors import PasslabError
from passlab.model.jobs import Policy
from passlab.model.target import DEFAULT_ARCHS, Target
from passlab.session.subject import IrFile, Subject
from passlab.toolchain import releases
from passlab.toolchain.install import Unavailable
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain


@dataclass(frozen=True)
class Axes:
    """The cells that the user asked for. An empty tuple keeps the subject's own value."""

    toolchains: tuple[Toolchain, ...]
    archs: tuple[Target, ...] = ()
    warps: tuple[int, ...] = ()
    stages: tuple[int, ...] = ()
    policy: Policy = Policy()
    skip_unavailable: bool = False  # Pass over releases that have no wheel for this Python.

    def variants(self) -> list[tuple[int | None, int | None]]:
        return [(warps, stages) for warps in self.warps or (None,) for stages in self.stages or (None,)]


def archs_of(subject: Subject, axes: Axes) -> tuple[Target, ...]:
    own = subject.header.arch if isinstance(subject, IrFile) else None
    return axes.archs or ((own,) if own else DEFAULT_ARCHS)


def fetch_all(lab: Lab, axes: Axes, notes: dict[str, None]) -> list[Toolchain]:
    """Before any work, so that a release that cannot be had is known at once."""
    toolchains = []
    for toolchain in axes.toolchains:
        try:
            lab.fetch(toolchain)
        except Unavailable:
            if not axes.skip_unavailable:
                raise
            notes[f"Triton {toolchain.version} was not run: it has no wheel for this Python"] = None
        else:
            toolchains.append(toolchain)
    return toolchains


def available(lab: Lab, names: list[str], notes: dict[str, None]) -> list[releases.Toolchain]:
    """Those that can be had. With no network, the cached ones still serve."""
    found = []
    for toolchain in releases.resolve(names):
        try:
            found += fetch_all(lab, Axes((toolchain,), skip_unavailable=True), notes)
        except PasslabError as error:
            notes[f"Triton {toolchain.version} was not run: {str(error).partition(': ')[2].partition(';')[0]}"] = None
    return found
