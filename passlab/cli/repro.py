from __future__ import annotations

import argparse
import itertools
import sys
from collections.abc import Callable
from pathlib import Path

from passlab.cli.options import Parser, asked_for, axes_of, lab_of, subject_of
from passlab.cli.output import deliver_sweep, json_path
from passlab.model.errors import PasslabError
from passlab.model.outcome import Sweep
from passlab.workflows import bisect
from passlab.workflows.repro import ReproOptions, check_options, repro


def make_parser() -> Parser:
    parser = Parser("repro", "Exit status: 1 if a fault was found, 2 if the job could not be done, else 0.")
    parser.add_subject()
    parser.add_json()
    parser.add_argument("--bundle", type=Path, metavar="FILE", help="write binaries and inputs for `passlab run`")
    parser.add_argument("--save-ir", type=Path, metavar="DIR", help="where a failing pass's input goes")
    parser.add_argument("--no-run", action="store_true", help="run nothing on a GPU, even if there is one")
    parser.add_argument(
        "--bisect", type=Path, metavar="BAD.json", help="exit for `git bisect run`; see docs/reports.md"
    )
    parser.add_verify()
    parser.add_emulate()
    parser.add_strict()
    parser.add_patch()
    parser.add_ray()
    parser.add_cells()
    return parser


def main(arguments: list[str]) -> int:
    own_arguments = itertools.takewhile(lambda word: word != "--", arguments)
    if any(word.partition("=")[0] == "--bisect" for word in own_arguments):  # Even a usage error must tell git.
        return _bisect(arguments)
    options = make_parser().read(arguments)
    sweep = _prepare(options)()
    status = deliver_sweep(sweep, options.json, asked_for(options))
    return sweep.strict_exit_status if options.strict else status


def _bisect(arguments: list[str]) -> int:
    with bisect.errors_mean(bisect.ABORT):
        options = make_parser().read(arguments)
        if options.strict:
            raise PasslabError("--strict and --bisect each set the exit status; give one of them")
        known, sweep_cells = bisect.read_failures(options.bisect), _prepare(options)
    with bisect.errors_mean(bisect.SKIP):  # Most likely this commit does not import.
        sweep = sweep_cells()
    with bisect.errors_mean(bisect.ABORT):
        deliver_sweep(sweep, options.json, asked_for(options))
    if (status := bisect.exit_status(sweep, known)) == bisect.SKIP:
        cause = "is missing, fails in another way, or was not checked as far"
        print(f"passlab: skipped: a cell that fails in {options.bisect} {cause}", file=sys.stderr)
    return status


def _prepare(options: argparse.Namespace) -> Callable[[], Sweep]:
    """Refuses bad options, and returns the work."""
    subject, axes = subject_of(options), axes_of(options)
    wanted = ReproOptions(
        options.verify, not options.no_run, options.save_ir, options.bundle, options.ray, options.jobs, options.emulate
    )
    check_options(subject, wanted, json_path(options.json))

    def sweep_cells() -> Sweep:
        with lab_of(options) as lab:
            return repro(lab, subject, axes, wanted)

    return sweep_cells
