"""`passlab check`: analyses a script's calls, and sets its findings against a baseline."""

from __future__ import annotations

import collections
import dataclasses
from dataclasses import dataclass
from pathlib import Path

from passlab.checks import silencing
from passlab.model.errors import PasslabError
from passlab.model.files import claim, starts_with, write_file
from passlab.model.findings import CheckReport
from passlab.report import findings
from passlab.session.axes import Axes
from passlab.session.session import Subject
from passlab.toolchain.lab import Lab
from passlab.workflows.analysis import analyse_script
from passlab.workflows.headroom import headroom


@dataclass(frozen=True)
class CheckOptions:
    baseline: Path | None = None
    write_baseline: Path | None = None
    sarif: Path | None = None
    headroom: int | None = None  # The first value of the script's argument `{}`.
    step: int = 1
    strict: bool = False


def check(lab: Lab, subject: Subject, axes: Axes, options: CheckOptions) -> CheckReport:
    _check_options(subject, options)
    baseline = silencing.read_baseline(options.baseline) if options.baseline else collections.Counter()

    def check_at(size: int) -> CheckReport:
        sized = subject.with_arguments([word.replace("{}", str(size)) for word in subject.arguments])
        return _without_accepted(analyse_script(lab, sized, axes), baseline)

    if options.headroom:
        report = headroom(check_at, options.headroom, options.step)
    else:
        report = _without_accepted(analyse_script(lab, subject, axes), baseline)
    if options.write_baseline:
        everything = (*report.findings, *report.silenced)
        listed = (each for each in everything if not silencing.is_commented_out(each))
        write_file(options.write_baseline, silencing.baseline_text(listed))
        report = dataclasses.replace(report, findings=(), silenced=everything)
    if options.sarif:
        write_file(options.sarif, findings.sarif(report))
    return dataclasses.replace(report, strict=options.strict)


def _check_options(subject: Subject, options: CheckOptions) -> None:
    if not subject.has_source:
        raise PasslabError("check needs a script: IR, be it a file, a log or a cache, has no grid or arguments")
    if options.headroom and not any("{}" in word for word in subject.arguments):
        raise PasslabError("--headroom needs {} among the script's arguments, as in `-- 16 {} 64`")
    for path, marker in ((options.sarif, findings.SARIF_MARKER), (options.write_baseline, silencing.MARKER)):
        if path:
            claim(path, starts_with(marker))


def _without_accepted(report: CheckReport, baseline: collections.Counter[silencing.Identity]) -> CheckReport:
    new, accepted = silencing.split(report.findings, baseline)
    return dataclasses.replace(report, findings=tuple(new), silenced=tuple(accepted))
