from __future__ import annotations

import sys
from pathlib import Path

from passlab.cli.options import Parser, lab_of
from passlab.cli.output import tell_lit
from passlab.model.errors import PasslabError
from passlab.model.files import decode_text, read_text, write_file
from passlab.model.flags import read_opt_flags
from passlab.toolchain.releases import resolve
from passlab.workflows.opt import list_passes, run_opt

_OWN = ("--triton", "--jobs", "--timeout", "--script-timeout", "--memory", "-o")
_EPILOG = (
    "Passes are given as to triton-opt: --tritongpu-pipeline=num-stages=3, or --pass-pipeline='builtin.module(...)'. "
    "So are -split-input-file, -verify-diagnostics, -allow-unregistered-dialect, --mlir-print-debuginfo, "
    "--mlir-print-op-generic and --mlir-print-local-scope. --patch applies passlab's repairs. "
    "Exit status 1 means that parsing or a pass failed."
)


def main(arguments: list[str]) -> int:
    parser = Parser("opt", _EPILOG)
    parser.add_argument("file", nargs="?", default="-", metavar="FILE|-", help="the IR (default: standard input)")
    parser.add_argument("--triton", metavar="V|PATH", help="the release (default: the installed one)")
    parser.add_argument("-o", dest="output", default="-", metavar="FILE", help="where the result goes")
    parser.add_argument("--list-passes", action="store_true", help="show the passes that the release binds")
    parser.add_limits()
    own, theirs = _separate(arguments)
    options, flags = parser.parse_args(own), read_opt_flags(theirs)
    toolchains = resolve([options.triton] if options.triton else [])
    if len(toolchains) > 1:
        raise PasslabError("--triton takes one release here")
    text = "" if options.list_passes else _read(options.file)
    if options.output != "-" and options.file != "-" and Path(options.output).resolve() == Path(options.file).resolve():
        raise PasslabError(f"-o would replace the input, {options.file}")
    with lab_of(options) as lab:
        host = lab.host(toolchains[0], torch=False)
        if options.list_passes:
            passes = list_passes(host)
        else:
            done = run_opt(lab, host, text, options.file, flags)
    if options.list_passes:
        print("\n".join(f"--{name}  {' '.join(settings)}".rstrip() for name, settings in passes.items()))
        return 0
    sys.stderr.write(done.errors)
    tell_lit(done.failures)
    if options.output == "-":
        sys.stdout.write(done.output)
    elif not done.failed:
        write_file(Path(options.output), done.output)
    return int(done.failed)


def _separate(arguments: list[str]) -> tuple[list[str], list[str]]:
    """argparse would misread triton-opt's flags, which may have one dash and spaces inside."""
    own: list[str] = []
    theirs: list[str] = []
    words = iter(arguments)
    for word in words:
        if word in _OWN:
            own += [word, next(words, "")]
        elif word.lstrip("-") in ("pass-pipeline", "p") and word.startswith("-"):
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


def _read(name: str) -> str:
    return decode_text(sys.stdin.buffer.read(), "standard input") if name == "-" else read_text(Path(name))
