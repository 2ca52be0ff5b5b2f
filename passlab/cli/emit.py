from __future__ import annotations

import sys

from passlab.cli.options import Parser, axes_of, lab_of, subject_of
from passlab.cli.output import failures_in, say_notes, tell_lit
from passlab.model.outcome import Sweep
from passlab.model.status import Status
from passlab.report.wording.problems import message_of
from passlab.report.words import printable
from passlab.workflows.emit import AtPass, emit


def make_parser() -> Parser:
    parser = Parser("emit", "Each cell's text follows a comment that names it.")
    parser.add_subject()
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--stage", choices=("ttir", "ttgir", "llir", "ptx", "sass", "amdgcn"))
    for side in ("before", "after"):
        what.add_argument(f"--{side}", metavar="PASS", help=f"the IR {side} each run of this pass")
    parser.add_argument("--kernel", metavar="NAME", help="only this kernel")
    parser.add_argument("--locations", action="store_true", help="keep source locations in TTIR and TTGIR")
    parser.add_patch()
    parser.add_cells()
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().read(arguments)
    subject, axes = subject_of(options), axes_of(options)
    stage = options.stage or AtPass((options.before or options.after or "").lstrip("-"), bool(options.before))
    with lab_of(options) as lab:
        emission = emit(lab, subject, axes, stage, options.kernel, options.locations)
    comment = ";" if options.stage in ("llir", "amdgcn") else "//"
    for each in emission.cells:
        result = each.result
        name = printable(f"{result.cell.kernel}: Triton {result.cell}")
        if each.text is not None:
            print(f"{comment} {name}\n{each.text.rstrip()}\n")
        if result.status is not Status.OK:
            where = f" in {result.step}" if result.status.is_fault and result.step else ""
            print(f"{name}: {result.status.value}{where}: {printable(message_of(result) or '')}", file=sys.stderr)
    say_notes(emission.partial)
    results = tuple(each.result for each in emission.cells)
    tell_lit(failures_in(results))
    return Sweep(subject.path, results).exit_status
