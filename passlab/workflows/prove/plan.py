"""Which cases are tried. Each depends on the plan and on its own number alone."""

from __future__ import annotations

import functools

from passlab.generate.dice import Dice
from passlab.generate.lowerings.drawing import draw
from passlab.generate.lowerings.families import small_families
from passlab.generate.lowerings.support import has_op
from passlab.model.cards import ALL_ARCHS
from passlab.model.cell import Release, version_tuple
from passlab.model.codec import digest
from passlab.model.errors import PasslabError
from passlab.model.proof import LayoutCase, LayoutOp, ProofPlan
from passlab.model.target import DEFAULT_ARCHS, Target, is_emulated
from passlab.report.words import listing
from passlab.session.axes import Axes, fetch_all, for_each_release_and_arch
from passlab.toolchain.lab import Host, Lab

BATCH_SIZE = 16
_LEAST_MEMORY = 1 << 30
_ENUMERATED = 4  # Of each batch, until the small families are through.


def plan_for(lab: Lab, axes: Axes, seed: int, ops: tuple[LayoutOp, ...]) -> ProofPlan:
    archs = axes.archs or DEFAULT_ARCHS
    if set(archs) >= set(ALL_ARCHS):
        archs = tuple(filter(is_emulated, archs))
    if lab.limits.memory_bytes < _LEAST_MEMORY:
        raise PasslabError("with less than 1 GB, a compile that runs out of --memory could pass for a crash")
    if beyond := [arch for arch in archs if not is_emulated(arch)]:
        raise PasslabError(
            f"the emulator, which judges the cases, has sm_80 to sm_90 and sm_120, not {listing(beyond)}"
        )

    def usable(host: Host, arch: Target) -> Release:
        host.require(arch)
        if ops and not any(has_op(version_tuple(host.release.version)[:2], each) for each in ops):
            raise PasslabError(f"Triton {host.release} has no {listing((each.value for each in ops), 'or')}")
        return host.release

    releases = for_each_release_and_arch(lab, fetch_all(lab, axes).toolchains, archs, usable, torch=False)
    if not releases:
        raise PasslabError("none of the chosen releases has a wheel for this Python")
    return ProofPlan(seed, tuple(dict.fromkeys(releases)), archs, axes.warps, ops)


def lanes(plan: ProofPlan) -> list[tuple[Release, Target]]:
    """Batches take them in turn."""
    return [(release, arch) for release in plan.releases for arch in plan.archs]


@functools.cache
def enumerated(plan: ProofPlan, release: Release, arch: Target) -> list[LayoutCase]:
    cases = small_families(version_tuple(release.version)[:2], arch)
    wanted = [
        each for each in cases if each.op in (plan.ops or LayoutOp) and each.warps in (plan.warps or (each.warps,))
    ]
    return Dice([plan.seed]).shuffled(wanted)


def case_of(plan: ProofPlan, number: int) -> tuple[Release, LayoutCase, bool]:
    """With whether it is of a small family."""
    batch, position = divmod(number, BATCH_SIZE)
    turn, lane = divmod(batch, len(lanes(plan)))
    release, arch = lanes(plan)[lane]
    listed = enumerated(plan, release, arch)
    if position < _ENUMERATED and (at := turn * _ENUMERATED + position) < len(listed):
        return release, listed[at], True
    dice = Dice([int(digest(plan.seed, number), 16)])
    return release, draw(dice, version_tuple(release.version)[:2], arch, plan.warps, plan.ops), False
