"""Runs everything that a report will claim."""

from __future__ import annotations

import dataclasses
import platform
from collections.abc import Iterator

from passlab.judge.compiling import Judge
from passlab.judge.ladder import settle, shows_in_running, verdict_like
from passlab.model.jobs import Script
from passlab.model.outcome import Result, Status
from passlab.model.reduction import Evidence, Reduction
from passlab.model.target import SM_80, SM_90, Target
from passlab.model.version import __version__
from passlab.session.axes import available
from passlab.session.programs import open_text
from passlab.session.session import open_session
from passlab.session.subject import IrFile, Subject
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import Toolchain, toolchain_for
from passlab.workflows.shrink.keep_case import scan_ir

_WARPS, _STAGES = (1, 2, 4, 8, 16), (1, 2, 3, 4)


def gather(lab: Lab, subject: Subject, reduction: Reduction, brief: bool = False) -> Evidence:
    """If `brief`, the subject itself is tried only on releases that the reduced case alone would call fixed."""
    failing = toolchain_for(reduction.original.cell.release)
    not_run: dict[str, None] = {}
    toolchains = list(dict.fromkeys([*available(lab, ["all"], not_run), failing]))
    host = lab.host(failing, torch=isinstance(subject, Script))
    if isinstance(subject, IrFile):
        releases, originals = scan_ir(lab, reduction, toolchains) if reduction.ir else [], []
    else:
        pairs = lab.map(lambda toolchain: _on_release(lab, toolchain, subject, reduction, brief), toolchains)
        releases, originals = [pair[0] for pair in pairs if pair[0]], [pair[1] for pair in pairs if pair[1]]
    lab.progress.say("trying other options")
    gpu = lab.gpu() if reduction.original.ran else None
    return Evidence(
        reduction,
        releases=tuple(sorted(releases, key=lambda each: each.cell.release.order)),
        originals=tuple(sorted(originals, key=lambda each: each.cell.release.order)),
        neighbours=tuple(_neighbours(lab, host, reduction)),
        environment=environment(host, reduction.original.cell.arch, gpu.name if gpu else None),
        timeout=lab.limits.compile_seconds,
        not_run=tuple(not_run),
    )


def _on_release(
    lab: Lab, toolchain: Toolchain, script: Script, reduction: Reduction, brief: bool
) -> tuple[Result | None, Result | None]:
    cell, fill, reduced = reduction.original.cell, shows_in_running(reduction.original), None
    with lab.open_host(toolchain) as host:
        lab.progress.say(f"trying Triton {host.release}")
        if reduction.script:
            reduced = verdict_like(
                host, open_text(lab, host, cell.arch, reduction.script, fill), reduction.failure.cell
            )
            if brief and (reduced.status.is_fault or host.release.order <= cell.release.order):
                return reduced, None
        return reduced, verdict_like(host, open_session(lab, host, script, cell.arch, fill=fill), cell)


def _neighbours(lab: Lab, host: Host, reduction: Reduction) -> Iterator[Result]:
    cell, fill = reduction.failure.cell, shows_in_running(reduction.original)
    if reduction.script is None:
        return
    slow = reduction.failure.status is Status.TIMEOUT  # Each try may cost the whole time limit.
    warps = [each for each in _WARPS if each != cell.num_warps and (not slow or each > (cell.num_warps or 0))]
    has_loop = "for " in reduction.script and not slow
    stages = [each for each in _STAGES if each != cell.num_stages and has_loop]
    changes = [*({"num_warps": each} for each in warps), *({"num_stages": each} for each in stages)]
    with open_text(lab, host, cell.arch, reduction.script, fill) as session:
        judge = Judge(session, explain=False)
        here = session.cell(session.capture.launches[0])
        yield from lab.map(lambda change: settle(judge, dataclasses.replace(here, **change)), changes)  # type: ignore[arg-type]
        if here.launch and here.launch.num_ctas > 1:
            job, alone = session.job(here), dataclasses.replace(here.launch, num_ctas=1)
            job = dataclasses.replace(job, options={**job.options, "num_ctas": 1})
            yield settle(judge, dataclasses.replace(here, launch=alone), job)
    other = dataclasses.replace(cell, arch=SM_90 if cell.arch == SM_80 else SM_80)
    yield verdict_like(host, open_text(lab, host, other.arch, reduction.script, fill), other)


def environment(host: Host, arch: Target, gpu: str | None) -> dict[str, str]:
    origin = "a build of the reporter's own" if host.release.python else "the released wheel"
    return {
        "Triton": f"{host.release.version} ({origin})",
        "GPU": f"{gpu or 'none was used'}; compiled for {arch}",
        "ptxas": host.ptxas(arch)[1],
        "Python": host.python,
        **({"PyTorch": host.torch} if host.torch else {}),
        "System": f"{platform.system()} {platform.machine()}",
        "Made with": f"passlab {__version__}",
    }
