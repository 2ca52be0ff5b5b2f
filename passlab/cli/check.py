from __future__ import annotations

from pathlib import Path

from passlab.cli.options import Parser, axes_of, lab_of, subject_of
from passlab.cli.output import claim_json, deliver, tell_lit
from passlab.model.cases import SeenFailure
from passlab.report import findings
from passlab.workflows.check import CheckOptions, check
from passlab.workflows.options import count


def make_parser() -> Parser:
    parser = Parser("check", "Exit status: 1 if there is a finding. Undecided accesses fail only with --strict.")
    parser.add_subject()
    parser.add_json()
    parser.add_argument("--strict", action="store_true", help="exit 2 if anything is undecided or was not seen")
    parser.add_argument("--sarif", type=Path, metavar="FILE", help="write SARIF, for code scanning")
    parser.add_argument("--baseline", type=Path, metavar="FILE", help="accept the findings listed there")
    parser.add_argument("--write-baseline", type=Path, metavar="FILE", help="list today's findings as accepted")
    parser.add_argument(
        "--headroom", type=count, metavar="START", help="vary the script argument written {} until something overflows"
    )
    parser.add_argument("--step", type=count, default=1, metavar="N", help="for --headroom: only multiples of N")
    parser.add_cells()
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().read(arguments)
    subject, axes = subject_of(options), axes_of(options)
    claim_json(options.json)
    files = options.baseline, options.write_baseline, options.sarif
    wanted = CheckOptions(*files, options.headroom, options.step, options.strict)
    with lab_of(options) as lab:
        report = check(lab, subject, axes, wanted)
    deliver(findings.text(report), findings.as_json(report), options.json)
    tell_lit(SeenFailure((each.rule,), f"{each.kernel}: {each.message}", False) for each in report.findings)
    return report.exit_status
