from __future__ import annotations

from pathlib import Path

from passlab.cli.options import Parser, axes_of, lab_of, subject_of
from passlab.cli.output import say_if_all_rejected, say_notes
from passlab.model.files import claim, starts_with, write_file
from passlab.model.outcome import Sweep
from passlab.report import pages, passes_page, steps
from passlab.report.words import printable
from passlab.session.source_lines import SourceLines
from passlab.workflows.passes import pipeline


def make_parser() -> Parser:
    parser = Parser(
        "passes", "Of several cells it shows one that fails, if it meets one among eight, or else the first."
    )
    parser.add_subject()
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a self-contained page")
    parser.add_argument("--list", action="store_true", help="only number the cells")
    parser.add_choice_of_cell()
    parser.add_patch()
    parser.add_cells()
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().read(arguments)
    subject, axes = subject_of(options), axes_of(options)
    if options.html:
        claim(options.html, starts_with(pages.MARKER))
    with lab_of(options) as lab:
        found = pipeline(lab, subject, axes, options.kernel, 1 if options.list else options.cell)
    if options.list:
        print(printable("\n".join(steps.cell_lines(found.cells))))
        say_notes(found.notes)
        return 0
    effects, sweep = list(steps.effects(found)), Sweep(subject.path, (found.result,))
    if options.html and (effects or found.result.step):
        write_file(options.html, passes_page.page(found, effects, SourceLines(subject).lines, subject.in_users_terms))
    print(steps.text(found, effects), end="")
    say_if_all_rejected(sweep)
    return sweep.exit_status
