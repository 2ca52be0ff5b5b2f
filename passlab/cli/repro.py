from __future__ import annotations

import argparse
import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path

from passlab.cli.options import Parser, axes_of, lab_of, subject_of
from passlab.cli.output import claim_json, deliver_sweep
from passlab.model import bundle
from passlab.model.errors import Error, PasslabError
from passlab.model.files import claim, starts_with
from passlab.model.jobs import Script
from passlab.model.outcome import Sweep
from passlab.session.session import KEEP_BYTES
from passlab.toolchain.farms import open_farm
from passlab.workflows import bisect
from passlab.workflows.repro import Choices, repro
from passlab.workflows.spread import repro_on


def main(arguments: list[str]) -> int:
    parser = Parser("repro", "Exit status: 1 if a fault was found, 2 if the job could not be done, else 0.")
    parser.add_subject()
    parser.add_json()
    parser.add_argument("--bundle", type=Path, metavar="FILE", help="write binaries and inputs for `passlab run`")
    parser.add_argument("--save-ir", type=Path, metavar="DIR", help="where a failing pass's input goes")
    parser.add_argument("--no-run", action="store_true", help="only compile, even if there is a GPU")
    parser.add_argument(
        "--bisect", type=Path, metavar="BAD.json", help="exit for `git bisect run`; see docs/reports.md"
    )
    parser.add_verify()
    parser.add_patch()
    parser.add_ray()
    parser.add_cells()
    if not any(word.partition("=")[0] == "--bisect" for word in itertools.takewhile("--".__ne__, arguments)):
        options = parser.read(arguments)
        return deliver_sweep(_sweep(options), options.json)
    with _failing_with(bisect.ABORT):
        options = parser.read(arguments)
        bad = bisect.read_failures(options.bisect)
    with _failing_with(bisect.SKIP):  # Most likely this commit does not import.
        sweep = _sweep(options)
    deliver_sweep(sweep, options.json)
    return bisect.exit_status(sweep, bad)


@contextlib.contextmanager
def _failing_with(status: int) -> Iterator[None]:
    """To `git bisect run`, the usual 2 would mean a bad commit."""
    try:
        yield
    except Error as error:
        error.exit_status = status
        raise


def _sweep(options: argparse.Namespace) -> Sweep:
    subject, axes = subject_of(options), axes_of(options)
    claim_json(options.json)
    if options.bundle:
        if not isinstance(subject, Script):
            raise PasslabError("--bundle needs a script: a file of IR has no inputs to run on")
        if options.json and Path(options.json).resolve() == options.bundle.resolve():
            raise PasslabError("--bundle and --json name the same file")
        claim(options.bundle, starts_with(bundle.MANIFEST))
    with lab_of(options) as lab:
        choices = Choices(options.save_ir, bool(options.bundle), not options.no_run, verify=options.verify)
        if options.ray is None:
            sweep = repro(lab, subject, axes, choices)
        else:
            with open_farm(lab.limits, options.ray, options.jobs) as farm:
                sweep = repro_on(farm, lab, subject, axes, choices)
        if options.bundle and any(result.binary for result in sweep.results):
            bundle.write_bundle(options.bundle, _for_elsewhere(sweep), lab.blobs)
            sweep = dataclasses.replace(sweep, notes=(*sweep.notes, *_bundle_notes(sweep, options.bundle)))
        elif options.bundle:
            sweep = dataclasses.replace(sweep, notes=(*sweep.notes, "no bundle was written: no cell has a binary"))
    return sweep


def _for_elsewhere(sweep: Sweep) -> Sweep:
    notes = tuple(note for note in sweep.notes if not note.startswith("the script's own checks"))
    return dataclasses.replace(sweep, notes=notes, gpu=None)


def _bundle_notes(sweep: Sweep, path: Path) -> list[str]:
    launches = [result.cell.launch for result in sweep.results if result.cell.launch]
    without = dict.fromkeys(launch.kernel for launch in launches if not all(call.has_data for call in launch.calls))
    limits = f"over {KEEP_BYTES >> 20} MB, or too many"
    notes = [f"the bundle cannot run some calls of {kernel}: their inputs are {limits}" for kernel in without]
    return [*notes, f"wrote {path}; on a machine with a GPU, run it with `passlab run`"]
