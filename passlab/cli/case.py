from __future__ import annotations

from pathlib import Path

from passlab.cli.options import Parser, axes_of, lab_of, subject_of
from passlab.model.errors import PasslabError
from passlab.model.files import claim_folder, write_file
from passlab.report.words import counted, printable
from passlab.workflows.case import new_case, updated_case


def make_parser() -> Parser:
    parser = Parser("case", "Of a pass that runs several times, the first run that changes anything is taken.")
    parser.add_subject()
    parser.add_argument("--pass", dest="flag", metavar="PASS", help="as triton-opt names it, with any options")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.mlir", help="where the case goes")
    parser.add_argument("--update", action="store_true", help="write the checks of an earlier case again, in place")
    parser.add_choice_of_cell()
    parser.add_cells()
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.read(arguments)
    axes = axes_of(options)
    if options.update and (options.flag or options.output or len(axes.toolchains) > 1):
        parser.error("--update takes a case, and at most one release")
    if not options.update and not (options.flag and options.output):
        parser.error("--pass and -o are required")
    path = options.output or Path(options.script)
    if options.output:
        claim_folder(path.parent)
        if path.exists() and path.stat().st_size:  # Even an earlier case may have been edited since.
            raise PasslabError(
                f"{path} exists; choose another name, remove it, or write its checks again with --update"
            )
    with lab_of(options) as lab:
        if options.update:
            case = updated_case(lab, path, axes.toolchains[0])
        else:
            case = new_case(lab, subject_of(options), axes, options.flag, options.kernel, options.cell)
    write_file(path, case.text)
    origin = "" if options.update else f", from {case.origin}"
    print(printable(f"{path}: {counted(case.checks, 'check')}{origin}. They hold, and fail without the pass."))
    return 0
