from __future__ import annotations

from passlab.cli.options import Parser, axes_of, lab_of, subject_of
from passlab.cli.output import claim_json, deliver, say_if_all_rejected
from passlab.report import json_report, remedies
from passlab.workflows.fix import fix


def make_parser() -> Parser:
    parser = Parser("fix", "Exit status: 1 if a fault was found, with or without a workaround.")
    parser.add_subject()
    parser.add_json()
    parser.add_verify()
    parser.add_cells()
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().read(arguments)
    subject, axes = subject_of(options), axes_of(options)
    claim_json(options.json)
    with lab_of(options) as lab:
        sweep, found = fix(lab, subject, axes, options.verify)
    deliver(remedies.render(sweep, found), json_report.sweep_json(sweep, found), options.json)
    say_if_all_rejected(sweep)
    return 1 if found else sweep.exit_status
