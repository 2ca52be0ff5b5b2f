from __future__ import annotations

import argparse

from passlab.cli.console import Console
from passlab.cli.options import Parser, lab_of
from passlab.model.errors import PasslabError
from passlab.model.flags import read_opt_flags
from passlab.model.jobs import Product
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import resolve
from passlab.workflows.opt import Optimised, list_passes, run_opt

_OWN = ("--triton", "--jobs", "--timeout", "--script-timeout", "--memory", "-o")
_EPILOG = (
    "Passes are given as to triton-opt: --tritongpu-pipeline=num-stages=3, or --pass-pipeline='builtin.module(...)'. "
    "So are -split-input-file, -verify-diagnostics, -allow-unregistered-dialect, --mlir-print-debuginfo, "
    "--mlir-print-op-generic, --mlir-print-local-scope, --mlir-print-ir-before=PASS, -after=PASS and -after-all. "
    "--patch applies passlab's repairs. "
    "Exit status 1 means that parsing or a pass failed."
)


def make_parser() -> Parser:
    parser = Parser("opt", _EPILOG)
    parser.add_argument("file", nargs="?", default="-", metavar="FILE|-", help="the IR (default: standard input)")
    parser.add_argument("--triton", metavar="V|PATH", help="the release (default: the installed one)")
    parser.add_argument("-o", dest="output", default="-", metavar="FILE", help="where the result goes")
    parser.add_argument("--list-passes", action="store_true", help="show the passes that the release binds")
    parser.add_limits()
    return parser


def main(arguments: list[str]) -> int:
    own, theirs = _separate(arguments)
    options, flags = make_parser().parse_args(own), read_opt_flags(theirs)
    toolchains = resolve([options.triton] if options.triton else [])
    if len(toolchains) > 1:
        raise PasslabError("--triton takes one release here")
    console = Console.of_this_process()
    text = "" if options.list_passes else _read(console, options)
    with lab_of(options) as lab, console.telling_lit_of_lacks():
        host = lab.host(toolchains[0], torch=False)
        if not options.list_passes:
            return int(console.deliver(run_opt(lab, host, text, options.file, flags), options.output).failed)
        passes = list_passes(host)
    print("\n".join(f"--{name}  {' '.join(settings)}".rstrip() for name, settings in passes.items()))
    return 0


def run_on(lab: Lab, host: Host, console: Console, arguments: list[str], product: Product) -> Optimised | None:
    """On a release that is loaded already. None if the arguments ask for another, or for limits of their own."""
    own, theirs = _separate(arguments)
    if any(word.startswith("--") or word == "-h" for word in own):
        return None
    options, flags = make_parser().parse_args(own), read_opt_flags(theirs)
    done = run_opt(lab, host, _read(console, options), options.file, flags, product, console.own_variables)
    return console.deliver(done, options.output)


def _separate(arguments: list[str]) -> tuple[list[str], list[str]]:
    """argparse would misread triton-opt's flags, which may have one dash and spaces inside."""
    own: list[str] = []
    theirs: list[str] = []
    words = iter(arguments)
    for word in words:
        if word in _OWN:
            own += [word, next(words, "")]
        elif word.lstrip("-") in (
            "pass-pipeline",
            "p",
            "mlir-print-ir-before",
            "mlir-print-ir-after",
        ) and word.startswith("-"):
            theirs.append(f"{word}={next(words, '')}")
        elif (
            word in ("-", "-h", "--help", "--list-passes", "--verbose")
            or word.partition("=")[0] in _OWN
            or word[:1] != "-"
        ):
            own.append(word)
        else:
            theirs.append(word)
    return own, theirs


def _read(console: Console, options: argparse.Namespace) -> str:
    if "-" not in (options.file, options.output) and console.path(options.output) == console.path(options.file):
        raise PasslabError(f"-o would replace the input, {options.file}")
    return console.read(options.file)
