"""Runs everything that a report will claim."""

from __future__ import annotations

import functools
import platform
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from passlab.judge.device.gpu import find_runner
from passlab.judge.ladder import judge_cell, judge_counterpart
from passlab.model.cell import Cell
from passlab.model.notes import Shortfall
from passlab.model.outcome import Result
from passlab.model.problems import FrontEndsDisagree, KnownMiscompile
from passlab.model.reduction import Environment, Evidence, Reduction
from passlab.model.status import Status
from passlab.model.target import SM_80, SM_90, Target
from passlab.session.axes import fetch_available, for_each_release_and_arch
from passlab.session.programs import open_text
from passlab.session.session import Subject, open_session
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.shrink.keep_case import scan_ir
from passlab.workflows.shrink.rival import Opener, beside_rival

_WARPS, _STAGES = (1, 2, 4, 8, 16), (1, 2, 3, 4)
_AMDS = Target("hip", "gfx942"), Target("hip", "gfx90a")


class _OnRelease(NamedTuple):
    reduced: Result | None
    original: Result | None = None


def gather(lab: Lab, subject: Subject, reduction: Reduction, brief: bool = False) -> Evidence:
    """If `brief`, the subject itself is tried only on releases that the reduced case alone would call fixed."""
    cell = reduction.original.cell
    failing, fetched = toolchain_for(cell.release), fetch_available(lab, ["all"])
    toolchains = list(dict.fromkeys([*fetched.toolchains, failing]))
    host = lab.host(failing, torch=subject.has_source)
    visit = functools.partial(_on_release, lab, subject, reduction, brief)
    scan = for_each_release_and_arch(lab, toolchains, [cell.arch], visit, torch=subject.has_source)
    if reduction.ir and not subject.has_source:
        scan += map(_OnRelease, scan_ir(lab, reduction, toolchains))
    is_ttgir = cell.launch is not None and subject.built_in(cell.launch)[1] is not None
    lab.progress.say("trying other options")
    runner = find_runner(lab) if reduction.original.ran else None
    return Evidence(
        reduction,
        releases=_by_release(each.reduced for each in scan),
        originals=_by_release(each.original for each in scan),
        neighbours=tuple(_neighbours(lab, host, reduction)),
        environment=environment(host, cell.arch, runner.device.name if runner else None),
        timeout=lab.limits.compile_seconds,
        not_run=(*fetched.notes, *[Shortfall.SAME_TTGIR_FOR_ALL] * is_ttgir),
    )


def _by_release(results: Iterable[Result | None]) -> tuple[Result, ...]:
    return tuple(sorted(filter(None, results), key=lambda each: each.cell.release.order))


def _needs_inputs(failure: Result) -> bool:
    return failure.status.shows_in_running and not isinstance(failure.message, KnownMiscompile)


def _on_release(lab: Lab, subject: Subject, reduction: Reduction, brief: bool, host: Host, arch: Target) -> _OnRelease:
    failure, reduced = reduction.original, None
    lab.progress.say(f"trying Triton {host.release}")

    def judge(open_on: Opener, like: Cell) -> Result:
        return beside_rival(lab, failure, judge_counterpart(host, arch, open_on(host), like), open_on)

    fill = _needs_inputs(failure)
    if reduction.script:
        open_reduced = functools.partial(open_text, lab, arch=arch, text=reduction.script, fill=fill)
        reduced = judge(open_reduced, reduction.failure.cell)
        if brief and (reduced.status.is_fault or host.release.order <= failure.cell.release.order):
            return _OnRelease(reduced)
    open_original = functools.partial(open_session, lab, subject=subject, arch=arch, fill=fill)
    return _OnRelease(reduced, judge(open_original, failure.cell))


def _neighbours(lab: Lab, host: Host, reduction: Reduction) -> Iterator[Result]:
    """The reduced case with one option changed."""
    cell, fill = reduction.failure.cell, _needs_inputs(reduction.original)
    if reduction.script is None or isinstance(reduction.original.message, FrontEndsDisagree):  # That precedes options.
        return
    slow = reduction.failure.status is Status.TIMEOUT  # Each try may cost the whole time limit.
    warps = [each for each in _WARPS if each != cell.num_warps and (not slow or each > (cell.num_warps or 0))]
    has_loop = "for " in reduction.script and not slow
    stages = [each for each in _STAGES if each != cell.num_stages and has_loop]
    with open_text(lab, host, cell.arch, reduction.script, fill) as session:
        launch = session.capture.launches[0]
        here = session.cell(launch)
        cells = [here.with_option("num_warps", each) for each in warps]
        cells += [here.with_option("num_stages", each) for each in stages]
        if launch.num_ctas > 1:
            cells.append(here.with_option("num_ctas", 1))
        yield from lab.map(functools.partial(judge_cell, session), cells)
    usual, second = _AMDS if cell.arch.is_amd else (SM_80, SM_90)
    other = second if cell.arch == usual else usual
    yield judge_counterpart(host, other, open_text(lab, host, other, reduction.script, fill), cell)


def environment(host: Host, arch: Target, gpu: str | None) -> Environment:
    system = f"{platform.system()} {platform.machine()}"
    ptxas = "" if arch.is_amd else host.ptxas(arch).version
    return Environment(host.release, arch, gpu, ptxas, host.python, host.torch, system)
