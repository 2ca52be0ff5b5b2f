from __future__ import annotations

import argparse
import dataclasses
import math
import os
from pathlib import Path

from passlab.cli.options import Parser, axes_of, lab_of
from passlab.cli.output import claim_json, deliver, deliver_sweep
from passlab.model import bundle
from passlab.model.campaign import Plan, Summary
from passlab.model.errors import PasslabError
from passlab.model.files import claim, starts_with, write_file
from passlab.model.seed import FAMILIES, Seed
from passlab.reduce.script import render
from passlab.report import campaign as shown
from passlab.session.load import load
from passlab.session.script import GeneratedScript
from passlab.toolchain.lab import Lab
from passlab.workflows.fuzz.journal import Journal
from passlab.workflows.fuzz.replay import program_of
from passlab.workflows.fuzz.start import check_resumable, plan_for
from passlab.workflows.options import amount, count, require_launchable, several
from passlab.workflows.repro import ReproOptions, repro

_MINUTES = 10


def _family(name: str) -> str:
    if name not in FAMILIES:
        raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(FAMILIES)}")
    return name


def make_parser() -> Parser:
    parser = Parser("fuzz", "The same command resumes a campaign, and more --minutes extend it. See docs/fuzzing.md.")
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="DIR", help="for the campaign's journal, and a report for each bug")
    add("--minutes", type=amount, metavar="N", help=f"of search in all; triage follows (default: {_MINUTES})")
    add("--programs", type=count, metavar="N", help="end the search after this many")
    add("--seed", type=lambda text: count(text, 0, 1 << 64), default=0, metavar="N", help="default: 0")
    add("--family", type=several(_family), metavar="NAME,...", help=f"only these, of {', '.join(FAMILIES)}")
    corpus = parser.add_mutually_exclusive_group()
    corpus.add_argument("--corpus", action="append", default=[], metavar="SCRIPT", help="also mutate its kernels")
    corpus.add_argument("--no-corpus", action="store_true", help="no mutations: generate everything from scratch")
    add("--reduce-minutes", type=amount, default=1, metavar="N", help="to shrink each bug (default: 1)")
    add("--no-triage", action="store_true", help="only search; running again without it writes the reports")
    add("--bundle", type=Path, metavar="FILE", help="write passing programs as a bundle for `passlab run`")
    add("--bundle-size", type=count, default=1000, metavar="N", help="programs in it (default: 1000)")
    add("--ran", type=Path, metavar="FILE", help="take in what `passlab run --json FILE` found in that bundle")
    add("--replay", type=Seed.parse, metavar="SEED", help="print one program and judge it, with no search")
    parser.add_json()
    parser.add_ray()
    parser.add_cells(left_out="is varied", seconds="20 in the search, 120 in triage")
    return parser


def main(arguments: list[str]) -> int:
    parser = make_parser()
    options = parser.parse_args(arguments)
    claim_json(options.json)
    if options.replay:
        return _replay(options)
    if options.output is None:
        parser.error("the following arguments are required: -o/--output")
    if not all(load(name).has_source for name in options.corpus):
        raise PasslabError("--corpus needs a script: mutants are made from Python source")
    if options.bundle:
        require_launchable(axes_of(options))
        claim(options.bundle, starts_with(bundle.MANIFEST))
    journal = Journal(options.output)
    outputs = [Path(each).resolve() for each in (journal.path, options.bundle, options.json) if each and each != "-"]
    if len(set(outputs)) < len(outputs):
        raise PasslabError("--bundle, --json and the campaign's journal must be different files")
    scripts = None if options.no_corpus else tuple(dict.fromkeys(map(os.path.abspath, options.corpus)))
    with lab_of(options, campaign=options.output) as lab:
        plan = plan_for(lab, axes_of(options), options.seed, scripts, _families(options.family, journal))
        summary = _run(lab, journal, plan, options)
    deliver(shown.text(summary), shown.as_json(summary), options.json)
    return summary.exit_status


def _families(named: list[str] | None, journal: Journal) -> tuple[str, ...]:
    """Where none is named, a campaign goes on with those that it began with."""
    if named:
        return tuple(each for each in FAMILIES if each in named)
    stored = journal.plan()
    return stored.families if stored else FAMILIES


def _run(lab: Lab, journal: Journal, plan: Plan, options: argparse.Namespace) -> Summary:
    check_resumable(journal, plan)
    from passlab.workflows.fuzz.run import RunOptions, fuzz  # It loads NumPy, for which bad input should not wait.

    run_options = RunOptions(
        seconds=60 * (options.minutes or (math.inf if options.programs else _MINUTES)),
        reduce_seconds=None if options.no_triage else 60 * options.reduce_minutes,
        **{
            name: getattr(options, name)
            for name in ("programs", "bundle", "bundle_size", "ran", "timeout", "ray", "jobs")
        },
    )
    return fuzz(lab, journal, plan, run_options)


def _replay(options: argparse.Namespace) -> int:
    seed = options.replay
    options.triton = options.triton or [".".join(map(str, seed.release))]
    options.arch = options.arch or [seed.arch]
    text = render(program_of(seed, options.output), tidy=True)
    with lab_of(options, campaign=options.output) as lab:
        write_file(path := lab.scratch / "found.py", text)
        sweep = repro(lab, GeneratedScript(str(path), seed=seed), axes_of(options), ReproOptions(verify=True))
        lab.progress.close()
        if options.json != "-":
            print(f"# Save this as {path.name} for the commands below.\n{text}")
        return deliver_sweep(dataclasses.replace(sweep, subject=path.name), options.json)
