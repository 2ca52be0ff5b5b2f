"""Turns hits into reports: tries each again, reduces it, scans the releases, and matches it against known cases."""

from __future__ import annotations

import dataclasses
import re
from concurrent.futures import FIRST_COMPLETED, Future, wait

from passlab.generate.novelty import ingredients
from passlab.judge.restating import as_seen_on_gpu
from passlab.model.campaign import Hit, Triaged
from passlab.model.codec import digest
from passlab.model.errors import InternalError
from passlab.model.files import OutputFolder, write_file
from passlab.model.notes import NotReduced, ShortTimeLimit
from passlab.model.outcome import Result
from passlab.model.problems import StillCompiling
from passlab.model.reduction import Evidence, Reduction
from passlab.model.status import Status
from passlab.reduce.script import count_statements, render
from passlab.report import issue, known
from passlab.report.campaign import found_script
from passlab.report.wording.problems import message_of
from passlab.session.script import GeneratedScript
from passlab.session.session import Subject
from passlab.toolchain.farm import Farm, Performed
from passlab.toolchain.lab import Lab
from passlab.toolchain.progress import Progress
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.fuzz.campaign import Campaign
from passlab.workflows.fuzz.groups import group_of, same_bug
from passlab.workflows.fuzz.trial import judge_afresh
from passlab.workflows.shrink import evidence
from passlab.workflows.shrink.reducer import FILES, reduce

Files = dict[str, str]
_TRACEBACK = "internal_error.txt"
_HANG_SECONDS = 4.0  # Ten times what a generated program takes.


def triage(campaign: Campaign, farm: Farm, progress: Progress, seconds: float) -> None:
    """`seconds` are for shrinking one case. Groups go side by side, and the hits of a group one after another."""
    running: dict[Future[Performed[tuple[Triaged, Files]]], tuple[Hit, NotReduced | None]] = {}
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
                obstacle = NotReduced(internal_error=str(error))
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


def examine(lab: Lab, hit: Hit, seconds: float, obstacle: NotReduced | None = None) -> tuple[Triaged, Files]:
    """The job for one hit. There are no files if the failure does not come back. An `obstacle` rules out reducing."""
    path, folder = lab.scratch / "found.py", OutputFolder(lab.scratch / "report")
    write_file(path, found_script(hit, render(hit.program, tidy=True)))
    script, host = GeneratedScript(str(path)), lab.host(toolchain_for(hit.release))
    failure = judge_afresh(lab, host, hit.seed.arch, script, with_inputs=hit.status.shows_in_running)
    if hit.gpu and failure.status is Status.OK and not failure.ran:
        failure, obstacle = as_seen_on_gpu(failure, hit), NotReduced(internal_error=None)
    if not failure.status.is_bug:
        return Triaged(group_of(hit), hit.seed, hit.release, Status.OK), {}
    if obstacle:
        found = _unreduced(lab, hit, failure, _in_short(obstacle))
        folder.write("repro.py", found.reduction.script or "")
    elif failure.status is Status.TIMEOUT:
        found = _reduced_hang(lab, script, failure, folder, seconds)
    else:
        start = hit.program if failure.status.shows_in_running else None
        reduction = reduce(lab, script, failure, folder, seconds, start)
        found = evidence.gather(lab, script, reduction, brief=True)
    files = {name: (folder.path / name).read_text() for name in FILES if (folder.path / name).exists()}
    if obstacle and obstacle.internal_error:
        files[_TRACEBACK] = obstacle.internal_error
    return _described(hit, found), {"found.py": path.read_text(), **files, "issue.md": issue.issue(found)}


def _in_short(obstacle: NotReduced) -> NotReduced:
    return NotReduced(f"internal error in passlab, which {_TRACEBACK} has") if obstacle.internal_error else obstacle


def _reduced_hang(lab: Lab, script: Subject, failure: Result, folder: OutputFolder, seconds: float) -> Evidence:
    """The hit has outlasted the full limit. What follows takes many tries, so it gets a short one."""
    limits, note = lab.limits, ShortTimeLimit(full_seconds=lab.limits.compile_seconds)
    lab.limits = dataclasses.replace(limits, compile_seconds=min(limits.compile_seconds, _HANG_SECONDS))
    try:
        briefly = dataclasses.replace(failure, message=StillCompiling(lab.limits.compile_seconds))
        reduction = reduce(lab, script, briefly, folder, 2 * seconds)
        reduction = dataclasses.replace(reduction, original=failure, notes=(*reduction.notes, note))
        return evidence.gather(lab, script, reduction, brief=True)
    finally:
        lab.limits = limits


def _unreduced(lab: Lab, hit: Hit, failure: Result, note: NotReduced) -> Evidence:
    unplaced = dataclasses.replace(failure, location=None)
    reduction = Reduction(failure, unplaced, render(hit.program, tidy=True), notes=(note,))
    environment = evidence.environment(lab.host(toolchain_for(hit.release)), hit.seed.arch, hit.gpu)
    return Evidence(reduction, (), (), (), environment, lab.limits.compile_seconds)


def _described(hit: Hit, found: Evidence) -> Triaged:
    reduction, failure = found.reduction, found.reduction.original
    failing = {each.cell.release for each in (*found.releases, *found.originals) if each.signature == failure.signature}
    smallest = reduction.failure if reduction.failure.signature == failure.signature else failure
    return Triaged(
        group_of(hit),
        hit.seed,
        hit.release,
        failure.status,
        failure.guilty,
        message_of(smallest),
        ingredients=tuple(sorted(ingredients(reduction.program or hit.program))),
        fails_on=tuple(each.version for each in sorted(failing, key=lambda each: each.order)),
        known=tuple(dict.fromkeys(each.case for each in known.matching(failure))),
        statements=count_statements((reduction.program or hit.program).definitions),
        symptom=smallest.symptom,
    )
