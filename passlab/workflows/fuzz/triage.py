"""Turns hits into reports: tries each again, reduces it, scans the releases, and matches it against known cases."""

from __future__ import annotations

import dataclasses
import re
from concurrent.futures import FIRST_COMPLETED, Future, wait

from passlab.generate.novelty import ingredients
from passlab.judge.ladder import shows_in_running
from passlab.model.campaign import Hit, Triaged
from passlab.model.codec import digest
from passlab.model.errors import InternalError
from passlab.model.files import OutputFolder, write_file
from passlab.model.jobs import Script
from passlab.model.outcome import Result, Status
from passlab.model.reduction import Evidence, Reduction
from passlab.reduce.script import count_statements, render
from passlab.report import issue, known
from passlab.report.campaign import found_script
from passlab.toolchain.farm import Farm
from passlab.toolchain.lab import Lab, Progress
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.fuzz.campaign import Campaign
from passlab.workflows.fuzz.groups import group_of, same_bug
from passlab.workflows.fuzz.trial import replay
from passlab.workflows.shrink import evidence
from passlab.workflows.shrink.reduce import FILES, reduce

Files = dict[str, str]
_HANG_SECONDS = 4.0  # Ten times what a generated program takes.


def triage(campaign: Campaign, farm: Farm, progress: Progress, seconds: float) -> None:
    """`seconds` are for shrinking one case. Groups go side by side, and the hits of a group one after another."""
    running: dict[Future[tuple[Triaged, Files]], tuple[Hit, str | None]] = {}
    while True:
        busy = {group_of(hit) for hit, _ in running.values()}
        due = [hit for name, group in campaign.groups.items() if name not in busy and (hit := group.next_hit())]
        running |= {farm.submit(examine, hit, seconds): (hit, None) for hit in due[: farm.width - len(running)]}
        if not running:
            return
        progress.say(f"triage: {len(campaign.reported)} reports written, {len(busy) + len(due)} signatures to go")
        for future in wait(running, 1, FIRST_COMPLETED).done:
            hit, obstacle = running.pop(future)
            try:
                outcome = farm.result(future)
            except InternalError as error:  # One case that cannot be reduced must not hold up the others.
                if obstacle:
                    raise
                obstacle = f"it met an {str(error).splitlines()[0]}"
                running[farm.submit(examine, hit, seconds, obstacle)] = hit, obstacle
            else:
                _keep(campaign, *outcome)


def _keep(campaign: Campaign, triaged: Triaged, files: Files) -> None:
    if files and not any(same_bug(each, triaged) for each in campaign.reported):
        stem = re.sub(r"[^\w-]", "-", triaged.guilty or triaged.status.value)
        triaged = dataclasses.replace(triaged, folder=f"{stem}-{digest(triaged.group, triaged.seed)[:6]}")
        folder = OutputFolder(campaign.journal.folder / f"{triaged.folder}")
        for name, text in files.items():
            folder.write(name, text)
    campaign.record(triaged)


def examine(lab: Lab, hit: Hit, seconds: float, obstacle: str | None = None) -> tuple[Triaged, Files]:
    """The job for one hit. There are no files if the failure does not come back. An `obstacle` rules out reducing."""
    path, folder = lab.scratch / "found.py", OutputFolder(lab.scratch / "report")
    write_file(path, found_script(hit, render(hit.program, tidy=True)))
    script, judged = Script(str(path)), hit.status in (Status.WRONG_RESULT, Status.GPU_FAULT)
    failure = replay(lab, lab.host(toolchain_for(hit.release)), hit.seed.arch, script, judged)
    if hit.gpu and failure.status is Status.OK and not failure.ran:
        seen = {"status": hit.status, "guilty": hit.guilty, "message": hit.message, "ran": True, "verified": False}
        failure = dataclasses.replace(failure, **seen)  # type: ignore[arg-type]
        obstacle = "that needs a GPU, and `passlab report found.py --verify`"
    if not failure.status.is_fault or failure.status is Status.OUT_OF_RESOURCES:
        return Triaged(group_of(hit), hit.seed, hit.release, Status.OK), {}
    if obstacle:
        found = _unreduced(lab, hit, failure, obstacle)
        folder.write("repro.py", found.reduction.script or "")
    elif failure.status is Status.TIMEOUT:
        found = _reduced_hang(lab, script, failure, folder, seconds)
    else:
        reduction = reduce(lab, script, failure, folder, seconds, hit.program if shows_in_running(failure) else None)
        found = evidence.gather(lab, script, reduction, brief=True)
    files = {name: (folder.path / name).read_text() for name in FILES if (folder.path / name).exists()}
    return _described(hit, found), {"found.py": path.read_text(), **files, "issue.md": issue.issue(found)}


def _reduced_hang(lab: Lab, script: Script, failure: Result, folder: OutputFolder, seconds: float) -> Evidence:
    """The hit has outlasted the full limit. What follows takes many tries, so it gets a short one."""
    limits, note = lab.limits, f"only the program before reduction was given {lab.limits.compile_seconds:g} s"
    lab.limits = dataclasses.replace(limits, compile_seconds=min(limits.compile_seconds, _HANG_SECONDS))
    try:
        briefly = dataclasses.replace(failure, message=f"still compiling after {lab.limits.compile_seconds:g} s")
        reduction = reduce(lab, script, briefly, folder, 2 * seconds)
        reduction = dataclasses.replace(reduction, original=failure, notes=(*reduction.notes, note))
        return evidence.gather(lab, script, reduction, brief=True)
    finally:
        lab.limits = limits


def _unreduced(lab: Lab, hit: Hit, failure: Result, obstacle: str) -> Evidence:
    note = f"the case was not reduced, nor tried on other releases: {obstacle}"
    unplaced = dataclasses.replace(failure, location=None)
    reduction = Reduction(failure, unplaced, render(hit.program, tidy=True), notes=(note,))
    environment = evidence.environment(lab.host(toolchain_for(hit.release)), hit.seed.arch, hit.gpu)
    return Evidence(reduction, (), (), (), environment, lab.limits.compile_seconds)


def _described(hit: Hit, found: Evidence) -> Triaged:
    reduction, failure = found.reduction, found.reduction.original
    failing = {each.cell.release for each in (*found.releases, *found.originals) if each.signature == failure.signature}
    return Triaged(
        group_of(hit),
        hit.seed,
        hit.release,
        failure.status,
        failure.guilty,
        reduction.failure.message if reduction.failure.signature == failure.signature else failure.message,
        ingredients=tuple(sorted(ingredients(reduction.program or hit.program))),
        fails_on=tuple(each.version for each in sorted(failing, key=lambda each: each.order)),
        known=tuple(dict.fromkeys(each.case for each in known.matching(failure))),
        statements=count_statements((reduction.program or hit.program).definitions),
    )
