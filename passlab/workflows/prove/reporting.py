"""The report on a shrunk case: the ladder's second opinion, and the case written anew for every release."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools

from passlab.generate.lowerings.cases import has_copies, result_of
from passlab.generate.lowerings.support import is_supported
from passlab.judge.ladder import judge_only_launch
from passlab.judge.layout_case import CaseJudge
from passlab.judge.options import JudgeOptions
from passlab.model.cell import Release, version_tuple
from passlab.model.notes import Shortfall
from passlab.model.outcome import Result
from passlab.model.problems import NoLaunch
from passlab.model.proof import LayoutCase
from passlab.model.reduction import Evidence, Reduction
from passlab.model.status import Status
from passlab.model.target import Target
from passlab.report import issue
from passlab.report.lit_case import lit_case
from passlab.report.proof import case_lines
from passlab.report.words import listing
from passlab.session.axes import fetch_available, for_each_release_and_arch
from passlab.session.ir_file import own_ir
from passlab.session.session import open_session
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import NEWEST, toolchain_for
from passlab.workflows.prove.stated import stated_case
from passlab.workflows.shrink.evidence import environment

Files = dict[str, str]


def report_on(lab: Lab, host: Host, case: LayoutCase, alone: Result, is_minimal: bool) -> tuple[Evidence, Files]:
    """`alone` is the case's own result. The ladder adds the guilty op, and shows that the report's file fails too."""
    for checks_copies in (False, True)[: 1 + has_copies(result_of(case))]:
        text = stated_case(case, host.release, checks_copies)
        if (again := _on_the_ladder(lab, host, case.arch, text, explain=True)).is_compiler_bug:
            break
    notes = {
        Shortfall.WRITTEN_FOR_EACH_RELEASE: True,
        Shortfall.ASSERTS_ITS_COPIES: checks_copies,
        Shortfall.FAILS_ON_OTHER_VALUES: not again.is_compiler_bug,
    }
    failure = dataclasses.replace(alone, cell=again.cell, op=again.op)
    emulated = again if again.status.shows_in_running else None
    reduction = Reduction(
        failure,
        failure,
        ir=text,
        minimal=is_minimal,
        notes=tuple(each for each in notes if notes[each]),
        emulated=emulated,
    )

    def judge(other: Host, arch: Target) -> tuple[Result, Result]:
        """The case, and then the very text, where that is this release's spelling too."""
        cell = dataclasses.replace(again.cell, release=other.release)
        unread = Result(cell, Status.REJECTED, NoLaunch.LIKE_THIS_ONE)
        if not (is_supported(case, version_tuple(other.release.version)[:2]) and other.knows(arch)):
            return unread, unread
        is_alike = stated_case(case, other.release, checks_copies) == text
        with contextlib.closing(CaseJudge(lab, other)) as own:
            anew = dataclasses.replace(own.judge(case), cell=cell)
        if other.release == host.release:
            return anew, again
        return anew, _on_the_ladder(lab, other, arch, text) if is_alike else unread

    fetched, seconds = fetch_available(lab, ["all"]), lab.limits.compile_seconds
    toolchains = list(dict.fromkeys([*fetched.toolchains, toolchain_for(host.release)]))
    scan, of_the_text = zip(
        *for_each_release_and_arch(lab, toolchains, [case.arch], judge, torch=False, keep_hosts=True)
    )
    where = environment(host, case.arch, None)
    evidence = Evidence(reduction, scan, (), (), where, seconds, tuple(fetched.notes), tuple(case_lines(case)))
    accepting = [each.cell.release for each in scan if each.status is not Status.REJECTED]
    files = {"repro.mlir": lit_case(reduction, seconds, of_the_text, NEWEST), "issue.md": issue.issue(evidence)}
    return evidence, files | _other_spellings(case, checks_copies, text, accepting)


def _on_the_ladder(lab: Lab, host: Host, arch: Target, text: str, explain: bool = False) -> Result:
    with open_session(lab, host, own_ir(text, ()), arch, fill=True) as session:
        return judge_only_launch(session, JudgeOptions(emulate=True, explain=explain, save_to=lab.scratch))


def _other_spellings(case: LayoutCase, checks_copies: bool, own: str, releases: list[Release]) -> Files:
    files = {}
    for text, group in itertools.groupby(releases, lambda release: stated_case(case, release, checks_copies)):
        versions = [each.version for each in group]
        if text != own:
            files[f"triton-{versions[0]}.mlir"] = f"// For Triton {listing(versions)}.\n{text}"
    return files
