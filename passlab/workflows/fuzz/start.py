"""Checks what a campaign is asked to do, before any work."""

from __future__ import annotations

from passlab.model.campaign import Plan
from passlab.model.cell import Release
from passlab.model.errors import PasslabError
from passlab.model.target import DEFAULT_ARCHS, SM_80
from passlab.report.words import listing
from passlab.session.axes import Axes, fetch_all
from passlab.toolchain.lab import Lab
from passlab.workflows.fuzz.campaign import differences
from passlab.workflows.fuzz.journal import Journal


def plan_for(lab: Lab, axes: Axes, seed: int, scripts: tuple[str, ...] | None) -> Plan:
    archs, releases = axes.archs or DEFAULT_ARCHS, list[Release]()
    if min(archs) < SM_80:
        raise PasslabError(f"the generator needs {SM_80} or later, for bfloat16 and tensor cores")
    for toolchain in fetch_all(lab, axes, {}):
        with lab.open_host(toolchain, torch=bool(toolchain.python)) as host:
            if toolchain.python and not host.torch:
                raise PasslabError(
                    f"{toolchain.python} has no torch, which generated programs need; a CPU build will do"
                )
            if unknown := [arch for arch in archs if not host.knows(arch)]:
                raise PasslabError(f"Triton {host.release} does not know {unknown[0]}")
            releases.append(host.release)
    if not releases:
        raise PasslabError("none of the chosen releases has a wheel for this Python")
    return Plan(seed, tuple(releases), archs, axes.warps, axes.stages, scripts)


def check_resumable(journal: Journal, plan: Plan) -> None:
    if (stored := journal.plan()) and (flags := differences(stored, plan)):
        raise PasslabError(
            f"{journal.folder} holds a campaign with another {listing(flags)}; "
            "repeat its options to resume it, or choose another folder"
        )
