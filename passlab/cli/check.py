from __future__ import annotations

import collections
import dataclasses
from pathlib import Path

from passlab.checks import silencing
from passlab.cli.options import Parser, axes_of, count, lab_of, subject_of
from passlab.cli.output import claim_json, deliver
from passlab.model.errors import PasslabError
from passlab.model.files import claim, starts_with, write_file
from passlab.model.findings import CheckReport
from passlab.model.jobs import Script
from passlab.report import findings
from passlab.workflows.check import check, without_accepted
from passlab.workflows.headroom import headroom


def main(arguments: list[str]) -> int:
    parser = Parser("check", "Exit status: 1 if there is a finding. Undecided accesses are shown, and are no fault.")
    parser.add_subject()
    parser.add_json()
    parser.add_argument("--sarif", type=Path, metavar="FILE", help="write SARIF, for code scanning")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="accept the findings listed there")
    parser.add_argument("--write-baseline", type=Path, metavar="FILE", help="list today's findings as accepted")
    parser.add_argument(
        "--headroom", type=count, metavar="START", help="vary the script argument written {} until something overflows"
    )
    parser.add_argument("--step", type=count, default=1, metavar="N", help="for --headroom: only multiples of N")
    parser.add_cells()
    options = parser.read(arguments)
    script, axes = subject_of(options), axes_of(options)
    if not isinstance(script, Script):
        raise PasslabError("check needs a script: a file of IR has no grid or arguments")
    if options.headroom and not any("{}" in word for word in script.arguments):
        raise PasslabError("--headroom needs {} among the script's arguments, as in `-- 16 {} 64`")
    claim_json(options.json)
    for path, marker in ((options.sarif, findings.SARIF_MARKER), (options.write_baseline, silencing.MARKER)):
        if path:
            claim(path, starts_with(marker))
    baseline = silencing.read_baseline(options.baseline) if options.baseline else collections.Counter()
    with lab_of(options) as lab:

        def check_at(size: int | None) -> CheckReport:
            words = tuple(word.replace("{}", str(size)) if size else word for word in script.arguments)
            return without_accepted(check(lab, dataclasses.replace(script, arguments=words), axes), baseline)

        report = headroom(check_at, options.headroom, options.step) if options.headroom else check_at(None)
    if options.write_baseline:
        everything = (*report.findings, *report.silenced)
        write_file(
            options.write_baseline,
            silencing.baseline_text(each for each in everything if not silencing.is_commented_out(each)),
        )
        report = dataclasses.replace(report, findings=(), silenced=everything)
    if options.sarif:
        write_file(options.sarif, findings.sarif(report))
    deliver(findings.text(report), findings.as_json(report), options.json)
    return report.exit_status
