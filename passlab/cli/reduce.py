from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

from passlab.cli.options import Parser, amount, axes_of, lab_of, subject_of
from passlab.judge.ladder import shows_in_running
from passlab.model.errors import PasslabError
from passlab.model.files import OutputFolder
from passlab.model.reduction import Reduction
from passlab.report.words import printable, short_path
from passlab.session.subject import Subject
from passlab.toolchain.lab import Lab
from passlab.workflows.shrink.keep_case import keep_case
from passlab.workflows.shrink.reduce import FILES, distinct_failures, folders_for, reduce

Finish = Callable[[Lab, Subject, Reduction, OutputFolder], list[str]]


def main(arguments: list[str]) -> int:
    return run(read("reduce", arguments), FILES, lambda *done: [])


def read(command: str, arguments: list[str]) -> argparse.Namespace:
    parser = Parser(command, "For IR, pass flags go there instead. Several bugs get a folder each.")
    parser.add_subject()
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="DIR", help="where the files go")
    parser.add_argument("--minutes", type=amount, default=10, metavar="N", help="to shrink each bug (default: 10)")
    parser.add_argument(
        "--add-case", type=Path, metavar="SUITE", help="also add the IR to a lit suite, such as ir_cases"
    )
    parser.add_verify()
    parser.add_cells()
    return parser.read(arguments)


def run(options: argparse.Namespace, files: tuple[str, ...], finish: Finish) -> int:
    """`finish` writes whatever else is wanted for a bug, and returns lines to print."""
    subject, axes = subject_of(options), axes_of(options)
    OutputFolder(options.output).claim(*files)
    if Path(subject.path).resolve() in [(options.output / name).resolve() for name in files]:
        raise PasslabError(f"-o {options.output} would replace the input, {subject.path}")
    if options.add_case and not options.add_case.is_dir():
        raise PasslabError(f"--add-case: {options.add_case} is not a folder")
    lines: list[str] = []
    folders: list[OutputFolder] = []
    try:
        with lab_of(options) as lab:
            sweep, failures = distinct_failures(lab, subject, axes, options.verify)
            folders = folders_for(failures, options.output)
            lines += [f"Note: {note}." for note in sweep.notes if "partial" in note]
            for failure, folder in zip(failures, folders):
                folder.claim(*files)
                reduction = reduce(lab, subject, failure, folder, 60 * options.minutes)
                lines += [*_describe(reduction, folder), *finish(lab, subject, reduction, folder)]
                if options.add_case and reduction.ir and not shows_in_running(failure):
                    lines.append(f"  added {short_path(str(keep_case(lab, reduction, options.add_case)))}")
    except KeyboardInterrupt:
        kept = [str(folder.path / name) for folder in folders for name in FILES if (folder.path / name).exists()]
        lines.append("Interrupted." + (f" The best so far: {', '.join(kept)}" if kept else ""))
        return 0 if kept and files == FILES else 2
    finally:
        print(printable("\n".join(lines)), end="\n" * bool(lines))
    return 0 if all(any((folder.path / name).exists() for name in FILES) for folder in folders) else 2


def _describe(reduction: Reduction, folder: OutputFolder) -> list[str]:
    failure = reduction.original
    where = failure.guilty or failure.step or "running"
    lines = [f"{failure.cell.kernel} on {failure.cell}: {failure.status.value} in {where}", f"  {failure.message}"]
    for name, counts, unit in (("repro.py", reduction.statements, "statements"), ("repro.mlir", reduction.ops, "ops")):
        if counts:
            lines.append(f"  {folder.path / name}: {counts[1]} {unit}, from {counts[0]}")
    ending = "no single edit makes it smaller" if reduction.minimal else "time ran out, and --minutes gives it more"
    return [*lines, f"  {reduction.tried} candidates were tried; {ending}", *(f"  {note}" for note in reduction.notes)]
