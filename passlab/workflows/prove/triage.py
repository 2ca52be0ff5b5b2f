"""Turns failing cases into reports: shrinks each, takes it up the ladder, and writes it anew for every release."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait

from passlab.generate.lowerings.cases import has_copies, result_of
from passlab.generate.lowerings.simpler import ingredients, simpler, size
from passlab.generate.lowerings.support import is_supported
from passlab.judge.ladder import judge_only_launch
from passlab.judge.layout_case import CaseJudge
from passlab.judge.options import JudgeOptions
from passlab.model.cell import Cell, version_tuple
from passlab.model.codec import digest
from passlab.model.files import OutputFolder
from passlab.model.notes import Shortfall
from passlab.model.outcome import Result
from passlab.model.problems import NoLaunch
from passlab.model.proof import ExaminedCase, JudgedCase, LayoutCase
from passlab.model.reduction import Evidence, Reduction
from passlab.model.status import Status
from passlab.model.target import Target
from passlab.reduce.engine import Edit, Search
from passlab.report import issue
from passlab.report.lit_case import lit_case
from passlab.report.recovered_map import op_lines
from passlab.session.axes import fetch_available, for_each_release_and_arch
from passlab.session.ir_file import own_ir
from passlab.session.session import open_session
from passlab.toolchain.farm import Farm, Performed
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.progress import Progress
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.prove.search import in_words
from passlab.workflows.prove.state import ProofState, explains, group_of
from passlab.workflows.prove.stated import stated_case
from passlab.workflows.shrink.evidence import environment

Files = dict[str, str]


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
    evidence = _evidence(lab, host, smallest.case, alone, search.minimal)
    failure = evidence.reduction.failure
    examined = dataclasses.replace(
        examined,
        fails_on=tuple(each.cell.release.version for each in evidence.releases if each.signature == failure.signature),
        folder=f"{found.case.op.value}-{found.release.version}-{digest(found.release, smallest.case)[:6]}",
        picture=tuple(op_lines(failure.op)) if failure.op else (),
    )
    return examined, {"repro.mlir": lit_case(evidence.reduction, evidence.timeout), "issue.md": issue.issue(evidence)}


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


def _on_the_ladder(lab: Lab, host: Host, case: LayoutCase, checks_copies: bool, explain: bool = False) -> Result:
    subject = own_ir(stated_case(case, host.release, checks_copies), ())
    with open_session(lab, host, subject, case.arch, fill=True) as session:
        return judge_only_launch(session, JudgeOptions(emulate=True, explain=explain, save_to=lab.scratch))


def _evidence(lab: Lab, host: Host, case: LayoutCase, alone: Result, is_minimal: bool) -> Evidence:
    """`alone` is the case's own result, which stands if the ladder, with its other values, finds nothing."""
    for checks_copies in (False, True)[: 1 + has_copies(result_of(case))]:
        if (failure := _on_the_ladder(lab, host, case, checks_copies, explain=True)).is_compiler_bug:
            break
    else:
        failure = dataclasses.replace(alone, cell=failure.cell)
    text = stated_case(case, host.release, checks_copies)
    is_confirmed = failure.message is not alone.message
    emulated = failure if is_confirmed and failure.status.shows_in_running else None
    notes = (Shortfall.WRITTEN_FOR_EACH_RELEASE, *[Shortfall.FAILS_ON_OTHER_VALUES] * (not is_confirmed))
    reduction = Reduction(failure, failure, ir=text, minimal=is_minimal, notes=notes, emulated=emulated)

    def judge(other: Host, arch: Target) -> Result:
        if not (is_supported(case, version_tuple(other.release.version)[:2]) and other.knows(arch)):
            return Result(Cell(other.release, arch, None), Status.REJECTED, NoLaunch.LIKE_THIS_ONE)
        if is_confirmed:
            return _on_the_ladder(lab, other, case, checks_copies)
        with contextlib.closing(CaseJudge(lab, other)) as own:
            return own.judge(case)

    fetched = fetch_available(lab, ["all"])
    toolchains = list(dict.fromkeys([*fetched.toolchains, toolchain_for(host.release)]))
    scan = for_each_release_and_arch(lab, toolchains, [case.arch], judge, torch=False, keep_hosts=True)
    where = environment(host, case.arch, None)
    return Evidence(reduction, tuple(scan), (), (), where, lab.limits.compile_seconds, tuple(fetched.notes))
