from __future__ import annotations

import argparse
import math
from pathlib import Path

from passlab.cli.options import Parser, axes_of, lab_of
from passlab.cli.output import claim_json, deliver
from passlab.model.cell import Release
from passlab.model.proof import LayoutCase, LayoutOp
from passlab.report import proof as shown
from passlab.workflows.options import amount, count, several
from passlab.workflows.prove.plan import case_of, plan_for
from passlab.workflows.prove.run import ProveOptions, prove, stored_case
from passlab.workflows.prove.stated import stated_case

_MINUTES, _SHRINKING_SECONDS = 5, 20
_OPS = ", ".join(each.value for each in LayoutOp)


def _op(name: str) -> LayoutOp:
    try:
        return LayoutOp(name.rpartition(".")[2])
    except ValueError:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {_OPS}") from None


def make_parser() -> Parser:
    parser = Parser("layout prove", "After a kill the same command resumes. See docs/prove.md.")
    add = parser.add_argument
    add("--minutes", type=amount, metavar="N", help=f"of search in all; triage follows (default: {_MINUTES})")
    add("--cases", type=count, metavar="N", help="end the search after this many, rounded up to whole batches")
    add("--seed", type=lambda text: count(text, 0, 1 << 64), default=0, metavar="N", help="default: 0")
    add("--op", type=several(_op), action="extend", default=[], metavar="OP,...", help=f"only these, of {_OPS}")
    add("-o", "--output", type=Path, metavar="DIR", help="for the journal and the reports (default: in the cache)")
    add("--no-triage", action="store_true", help="only search; running again without it writes the reports")
    add("--show", type=lambda text: count(text, 0), metavar="N", help="print that case, of the proof in -o, as IR")
    parser.add_json()
    parser.add_ray()
    parser.add_cells(left_out="is varied")
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().parse_args(arguments)
    claim_json(options.json)
    if options.show is not None and options.output:
        judged = stored_case(options.output, options.show)
        return _show(judged.release, judged.case)
    with lab_of(options) as lab:
        plan = plan_for(lab, axes_of(options), options.seed, tuple(sorted(set(options.op))))
        if options.show is not None:
            return _show(*case_of(plan, options.show)[:2])
        seconds = 60 * (options.minutes or (math.inf if options.cases else _MINUTES))
        shrinking = None if options.no_triage else _SHRINKING_SECONDS
        proof = prove(
            lab, plan, ProveOptions(options.output, seconds, options.cases, shrinking, options.ray, options.jobs)
        )
    deliver(shown.text(proof), shown.as_json(proof), options.json)
    return proof.exit_status


def _show(release: Release, case: LayoutCase) -> int:
    print(f"// For Triton {release.version}.\n{stated_case(case, release)}", end="")
    return 0
