"""Turns failing cases into reports: chooses which to look at, and shrinks each."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait

from passlab.generate.lowerings.simpler import ingredients, simpler, size
from passlab.generate.lowerings.support import is_supported
from passlab.judge.layout_case import CaseJudge
from passlab.model.cell import version_tuple
from passlab.model.codec import digest
from passlab.model.files import OutputFolder
from passlab.model.proof import ExaminedCase, JudgedCase, LayoutCase
from passlab.reduce.engine import Edit, Search
from passlab.report.recovered_map import op_lines
from passlab.toolchain.farm import Farm, Performed
from passlab.toolchain.lab import Lab
from passlab.toolchain.progress import Progress
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.prove.reporting import Files, report_on
from passlab.workflows.prove.search import in_words
from passlab.workflows.prove.state import ProofState, explains, group_of


def triage(state: ProofState, farm: Farm, progress: Progress, seconds: float) -> None:
    """`seconds` are for shrinking one case. Groups go side by side, and the cases of a group one after another."""
    running: dict[Future[Performed[tuple[ExaminedCase, Files]]], JudgedCase] = {}
    while True:
        busy = set(map(group_of, running.values()))
        due = [case for group in state.groups if group not in busy and (case := state.next_to_examine(group))]
        reported = tuple(each for each in state.examined if each.folder)
        running |= {farm.submit(examine, each, reported, seconds): each for each in due[: farm.width - len(running)]}
        if not running:
            return
        progress.say(f"triage: {len(reported)} reports written, {len(busy) + len(due)} signatures to go")
        for future in wait(running, 1, FIRST_COMPLETED).done:
            del running[future]
            examined, files = farm.result(future)
            for name, text in files.items():
                OutputFolder(state.journal.folder / f"{examined.folder}").write(name, text)
            state.record(examined)


def examine(
    lab: Lab, found: JudgedCase, reported: tuple[ExaminedCase, ...], seconds: float
) -> tuple[ExaminedCase, Files]:
    """The job for one case. There are no files if its failure does not come back, or is like one that is `reported`."""
    host = lab.host(toolchain_for(found.release), torch=False)
    with contextlib.closing(CaseJudge(lab, host)) as judge:
        search = _shrink(judge, found, seconds)
        judge.close()
        alone = judge.judge(search.best)
    smallest = in_words(found.number, found.release, search.best, alone)
    if group_of(smallest) != group_of(found):
        return ExaminedCase(found, None), {}
    examined = ExaminedCase(found, smallest, tuple(sorted(ingredients(smallest.case))))
    if any(explains(each, smallest) for each in reported):
        return examined, {}
    evidence, files = report_on(lab, host, smallest.case, alone, search.minimal)
    failure = evidence.reduction.failure
    examined = dataclasses.replace(
        examined,
        fails_on=tuple(each.cell.release.version for each in evidence.releases if each.signature == failure.signature),
        folder=f"{found.case.op.value}-{found.release.version}-{digest(found.release, smallest.case)[:6]}",
        picture=tuple(op_lines(failure.op)) if failure.op else (),
    )
    return examined, files


def _shrink(judge: CaseJudge, found: JudgedCase, seconds: float) -> Search[LayoutCase]:
    release = version_tuple(found.release.version)[:2]

    def edits(case: LayoutCase) -> list[Edit[LayoutCase]]:
        return [functools.partial(supported, each) for each in simpler(case)]

    def supported(case: LayoutCase) -> LayoutCase | None:
        return case if is_supported(case, release) else None

    def if_failing(case: LayoutCase) -> LayoutCase | None:
        return case if group_of(in_words(0, found.release, case, judge.judge(case))) == group_of(found) else None

    search = Search(found.case, size, repr, lambda cases: list(map(if_failing, cases)), 1, time.monotonic() + seconds)
    search.run([edits])
    return search
