from __future__ import annotations

import sys

from passlab.cli.options import Parser
from passlab.cli.progress import open_progress
from passlab.model.cards import parse_arch
from passlab.model.errors import PasslabError
from passlab.model.target import SM_90
from passlab.report.account import account_lines
from passlab.report.transcript import Transcriber
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain, parse_version, resolve
from passlab.workflows.execute import execute
from passlab.workflows.options import amount, count, make_limits

_LAUNCH_SECONDS = 600


def make_parser() -> Parser:
    parser = Parser("exec", "The COMMAND follows `--`. Its exit status is passed on.")
    parser.add_argument("--triton", type=parse_version, metavar="3.6.0", help="a release (default: the command's own)")
    parser.add_argument("--arch", type=parse_arch, default=SM_90, metavar="sm_80", help="the GPU (default: sm_90)")
    strictly = "if the command succeeds, still exit 1 after a fault or hazard, and 2 if a launch could not be run"
    parser.add_argument("--strict", action="store_true", help=strictly)
    limits = parser.add_argument_group("limits")
    limits.add_argument("--jobs", "-j", type=count, metavar="N", help="launches at a time (default: all cores)")
    limits.add_argument("--timeout", type=amount, metavar="SECONDS", help=f"for a launch (default: {_LAUNCH_SECONDS})")
    limits.add_argument("--memory", type=amount, metavar="GB", help="for a launch (default: 8)")
    return parser


def main(arguments: list[str]) -> int:
    if ("--" not in arguments and not {"-h", "--help"} & set(arguments)) or arguments[-1:] == ["--"]:
        raise PasslabError("name a command after `--`, as in `passlab exec -- pytest tests`")
    options = make_parser().read(arguments)
    toolchain = resolve([options.triton])[0] if options.triton else Toolchain()
    limits = make_limits(options.jobs, options.timeout or _LAUNCH_SECONDS, None, options.memory)
    with Lab(limits, open_progress(), Transcriber(limits) if options.verbose else None) as lab:
        status, account = execute(lab, options.rest, toolchain, options.arch)
    print("\n".join(account_lines(account, options.arch)), file=sys.stderr)
    return status or (account.strict_exit_status if options.strict else 0)
