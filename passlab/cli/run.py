from __future__ import annotations

from pathlib import Path

from passlab.cli.options import Parser, lab_of
from passlab.cli.output import claim_json, deliver_sweep
from passlab.judge.device.gpu import find_runner
from passlab.report.terminal import AskedFor
from passlab.workflows.run import emulate_bundle, run_bundle


def make_parser() -> Parser:
    parser = Parser("run", "A bundle holds code that runs on your GPU: run only those you would trust as a script.")
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="written by `passlab repro --bundle`")
    parser.add_json()
    parser.add_emulate()
    parser.add_strict()
    parser.add_limits()
    return parser


def main(arguments: list[str]) -> int:
    options = make_parser().parse_args(arguments)
    claim_json(options.json)
    with lab_of(options) as lab:
        sweep = (
            emulate_bundle(lab, options.bundle)
            if options.emulate
            else run_bundle(lab, options.bundle, find_runner(lab))
        )
    status = deliver_sweep(sweep, options.json, AskedFor(is_a_bundle=True))
    return sweep.strict_exit_status if options.strict else status
