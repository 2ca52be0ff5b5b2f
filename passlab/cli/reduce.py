from __future__ import annotations

from pathlib import Path

from passlab.cli.options import Parser, axes_of, lab_of, subject_of
from passlab.report.reduction import bug_lines
from passlab.report.wording.notes import note_lines
from passlab.report.words import printable
from passlab.workflows.options import amount
from passlab.workflows.shrink.reduce import Shrinker, ShrinkOptions


def main(arguments: list[str]) -> int:
    return run("reduce", arguments)


def make_parser(command: str = "reduce") -> Parser:
    parser = Parser(command, "For IR, pass flags go there instead. Several bugs get a folder each.")
    parser.add_subject()
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="where the files go")
    parser.add_argument("--minutes", type=amount, default=10, metavar="N", help="to shrink each bug (default: 10)")
    parser.add_argument(
        "--add-case", type=Path, metavar="SUITE", help="also add the IR to a lit suite, such as ir_cases"
    )
    parser.add_verify()
    parser.add_cells()
    return parser


def run(command: str, arguments: list[str]) -> int:
    options = make_parser(command).read(arguments)
    wanted = ShrinkOptions(options.output, 60 * options.minutes, options.verify, command == "report", options.add_case)
    shrinker = Shrinker(subject_of(options), axes_of(options), wanted)
    ending = []
    try:
        with lab_of(options) as lab:
            shrinker.run(lab)
    except KeyboardInterrupt:
        kept = [str(path) for paths in shrinker.cases_on_disk() for path in paths]
        ending.append("Interrupted." + (f" The best so far: {', '.join(kept)}" if kept else ""))
        return 0 if kept and not wanted.report else 2
    finally:
        for line in [*note_lines(shrinker.notes), *(line for bug in shrinker.bugs for line in bug_lines(bug)), *ending]:
            print(printable(line))
    return 0 if all(shrinker.cases_on_disk()) else 2
