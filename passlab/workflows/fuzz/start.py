"""Checks what a campaign is asked to do, before any work."""

from __future__ import annotations

import importlib.util

from passlab.generate.gluon import FIRST_RELEASE
from passlab.model.campaign import Plan
from passlab.model.cell import Release, version_tuple
from passlab.model.errors import PasslabError
from passlab.model.seed import LAYOUT, MUTANT
from passlab.model.target import DEFAULT_ARCHS, SM_80, Target
from passlab.report.words import listing
from passlab.session.axes import Axes, fetch_all, for_each_release_and_arch
from passlab.toolchain.lab import Host, Lab
from passlab.workflows.fuzz.campaign import differences
from passlab.workflows.fuzz.journal import Journal


def plan_for(lab: Lab, axes: Axes, seed: int, scripts: tuple[str, ...] | None, families: tuple[str, ...]) -> Plan:
    archs = axes.archs or DEFAULT_ARCHS
    if min(archs) < SM_80:
        raise PasslabError(f"the generator needs {SM_80} or later, for bfloat16 and tensor cores")
    toolchains = fetch_all(lab, axes).toolchains
    if importlib.util.find_spec("torch") is None and not all(each.python for each in toolchains):
        raise PasslabError("generated programs need torch; a CPU build will do")
    other_python = any(each.python for each in toolchains)  # Only a worker can tell whether that has torch.
    releases = for_each_release_and_arch(lab, toolchains, archs, _usable_release, torch=other_python)
    if not releases:
        raise PasslabError("none of the chosen releases has a wheel for this Python")
    plan = Plan(seed, tuple(dict.fromkeys(releases)), archs, axes.warps, axes.stages, scripts, families=families)
    _require_programs(plan)
    return plan


def _require_programs(plan: Plan) -> None:
    if plan.scripts and MUTANT not in plan.families:
        raise PasslabError(f"--corpus is for mutants, which --family leaves out: add {MUTANT}")
    families = set(plan.families) - ({MUTANT} if plan.scripts is None else set())
    if not families:
        raise PasslabError("mutants need a corpus: leave out --no-corpus")
    for release in plan.releases:
        if families == {LAYOUT} and version_tuple(release.version)[:2] < FIRST_RELEASE:
            raise PasslabError(
                f"the family {LAYOUT} is in Gluon, which Triton {release} lacks; try `passlab layout prove`"
            )


def _usable_release(host: Host, arch: Target) -> Release:
    if host.release.python and not host.torch:
        raise PasslabError(f"{host.release.python} has no torch, which generated programs need; a CPU build will do")
    if not host.knows(arch):
        raise PasslabError(f"Triton {host.release} does not know {arch}")
    return host.release


def check_resumable(journal: Journal, plan: Plan) -> None:
    if (stored := journal.plan()) and (flags := differences(stored, plan)):
        raise PasslabError(
            f"{journal.folder} holds a campaign with another {listing(flags)}; "
            "repeat its options to resume it, or choose another folder"
        )
