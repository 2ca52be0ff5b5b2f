from __future__ import annotations

import argparse
import zipfile
from pathlib import Path

from passlab.cli.options import Parser, axes_of, lab_of, subject_of
from passlab.cli.output import claim_json, deliver, json_path
from passlab.model import bundle
from passlab.model.comparison import AXES, GATED, Aspect
from passlab.model.errors import PasslabError
from passlab.model.files import claim, starts_with, write_file
from passlab.report import comparison as shown
from passlab.report import pages
from passlab.workflows.diff import DiffOptions, diff, diff_bundle
from passlab.workflows.options import several

_EPILOG = "The first value named on an axis is its baseline. Exit status: 1 on a regression, 2 if nothing was compared."


def _aspects(text: str) -> tuple[Aspect, ...]:
    known: dict[str, tuple[Aspect, ...]] = {each.value: (each,) for each in Aspect if each is not Aspect.LAUNCHES}
    known |= {"all": tuple(Aspect), "none": ()}
    if unknown := [name for name in several(str)(text) if name not in known]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(known)}")
    return tuple(each for name in several(str)(text) for each in known[name])


def make_parser() -> Parser:
    parser = Parser("diff", _EPILOG)
    parser.add_subject()
    add, gated = parser.add_argument, ",".join(each.value for each in GATED)
    add("--fail-on", type=_aspects, default=GATED, metavar="WHAT", help=f"what is a regression (default: {gated})")
    add("--along", action="append", default=[], choices=AXES, help="compare along this axis alone")
    add("--all", action="store_true", help="list every change, however many")
    parser.add_json()
    add("--html", type=Path, metavar="FILE", help="also write a self-contained page")
    add("--markdown", type=Path, metavar="FILE", help="also write a comment for a pull request")
    add("--bundle", type=Path, metavar="FILE", help="write the binaries, to be timed by `passlab diff FILE` on a GPU")
    add("--no-run", action="store_true", help="run nothing on a GPU, even if there is one")
    parser.add_verify()
    parser.add_patch()
    parser.add_cells()
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().read(arguments)
    markers = {options.html: pages.MARKER, options.markdown: shown.MARKDOWN_MARKER, options.bundle: bundle.MANIFEST}
    outputs = [
        each.resolve() for each in (options.html, options.markdown, options.bundle, json_path(options.json)) if each
    ]
    if len(set(outputs)) < len(outputs):
        raise PasslabError("two outputs name the same file")
    claim_json(options.json)
    for path in filter(None, markers):
        claim(path, starts_with(markers[path]))
    wanted = DiffOptions(options.fail_on, tuple(options.along), not options.no_run, options.verify, options.bundle)
    if Path(options.script).is_file() and zipfile.is_zipfile(options.script):
        if options.verify or options.bundle or options.patch or options.skip_pass:
            raise PasslabError(
                "a bundle is compiled already, so --verify, --bundle, --patch and --skip-pass do not apply"
            )
        with lab_of(options) as lab:
            comparison = diff_bundle(lab, Path(options.script), {axis: getattr(options, axis) for axis in AXES}, wanted)
    else:
        subject, axes = subject_of(options), axes_of(options)
        with lab_of(options) as lab:
            comparison = diff(lab, subject, axes, wanted)
    for path, write in ((options.html, shown.as_page), (options.markdown, shown.as_markdown)):
        if path:
            write_file(path, write(comparison))
    deliver(shown.text(comparison, options.all), shown.as_json(comparison), options.json)
    return comparison.exit_status
