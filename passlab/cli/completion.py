"""Completion in a shell, by argcomplete. The shell calls passlab again, with the line so far in the environment."""

from __future__ import annotations

import argparse
import functools
import importlib
import os
from collections.abc import Sequence

import argcomplete

from passlab.cli.commands import COMMANDS, module_of, split_command
from passlab.cli.options import Parser
from passlab.model.cards import ALL_ARCHS, NAMED, parse_arch
from passlab.model.comparison import Aspect
from passlab.model.jobs import OPTIONAL_PASSES
from passlab.model.proof import LayoutOp
from passlab.model.seed import FAMILIES
from passlab.model.target import is_emulated
from passlab.toolchain import releases

_RELEASES, _ARCHS = (*releases.ALL, "all"), (*map(str, sorted({*ALL_ARCHS, *NAMED.values()})), *NAMED, "all")
_EMULATED = [name for name in _ARCHS if name != "all" and is_emulated(parse_arch(name))]
_VALUES: dict[str, Sequence[str]] = {
    "triton": _RELEASES,
    "releases": _RELEASES,
    "arch": _ARCHS,
    "skip_pass": OPTIONAL_PASSES,
    "op": [each.value for each in LayoutOp],
    "family": FAMILIES,
    "fail_on": [*(each.value for each in Aspect if each is not Aspect.LAUNCHES), "all", "none"],
}


def _in_a_list(values: Sequence[str], prefix: str, **context: object) -> list[str]:
    """Of those that the last item after a comma could be; or of files, for what starts as a path does."""
    if prefix.startswith((".", "/", "~")):
        return list(argcomplete.FilesCompleter()(prefix))
    earlier, comma, _ = prefix.rpartition(",")
    return [earlier + comma + each for each in values]


def make_parser() -> Parser:
    parser = Parser("completion", 'Put eval "$(passlab completion bash)" in ~/.bashrc; for zsh, after compinit.')
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    return parser


def main(arguments: list[str]) -> int:
    print(argcomplete.shellcode(["passlab"], shell=make_parser().parse_args(arguments).shell))
    return 0


def complete() -> None:
    """Answers the shell, and exits."""
    *_, words, _ = argcomplete.split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))
    name, _ = split_command(words[1:])
    if name in COMMANDS:
        chosen = importlib.import_module(module_of(name)).make_parser()
        os.environ["_ARGCOMPLETE"] = str(1 + len(name.split()))  # The word that it takes for the program's name.
    else:
        chosen = argparse.ArgumentParser(prog="passlab")
        chosen.add_argument("command", choices=[each for each in COMMANDS if " " not in each])
    values = _VALUES | ({"arch": _EMULATED} if name in ("exec", "layout prove") else {})
    for action in chosen._actions:
        if action.dest in values:
            action.completer = functools.partial(_in_a_list, values[action.dest])
    argcomplete.autocomplete(chosen, always_complete_options=False)
