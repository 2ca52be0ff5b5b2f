from __future__ import annotations

import sys

from passlab.cli.options import Parser, axes_of, lab_of, subject_of
from passlab.cli.output import failures_in, say_notes, tell_lit
from passlab.model.outcome import Sweep
from passlab.report.wording.problems import message_of
from passlab.report.words import printable
from passlab.workflows.emit import emit


def main(arguments: list[str]) -> int:
    parser = Parser("emit", "Each cell's text follows a comment that names it.")
    parser.add_subject()
    parser.add_argument("--stage", required=True, choices=("ttir", "ttgir", "llir", "ptx", "sass", "amdgcn"))
    parser.add_argument("--kernel", metavar="NAME", help="only this kernel")
    parser.add_argument("--locations", action="store_true", help="keep source locations in TTIR and TTGIR")
    parser.add_patch()
    parser.add_cells()
    options = parser.read(arguments)
    subject, axes = subject_of(options), axes_of(options)
    with lab_of(options) as lab:
        emission = emit(lab, subject, axes, options.stage, options.kernel, options.locations)
    comment = ";" if options.stage in ("llir", "amdgcn") else "//"
    for each in emission.cells:
        result = each.result
        name = printable(f"{result.cell.kernel}: Triton {result.cell}")
        if each.text is None:
            where = f" in {result.step}" if result.status.is_fault and result.step else ""
            print(f"{name}: {result.status.value}{where}: {printable(message_of(result) or '')}", file=sys.stderr)
        else:
            print(f"{comment} {name}\n{each.text.rstrip()}\n")
    say_notes(emission.partial)
    results = tuple(each.result for each in emission.cells)
    tell_lit(failures_in(results))
    return Sweep(subject.path, results).exit_status
