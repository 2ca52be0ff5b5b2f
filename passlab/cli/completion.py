"""Completion in a shell, by argcomplete. The shell calls passlab again, with the line so far in the environment."""

from __future__ import annotations

import argparse
import importlib
import os
from collections.abc import Sequence

import argcomplete

from passlab.cli.commands import COMMANDS, module_of, split_command
from passlab.cli.options import Parser
from passlab.model.cards import ALL_ARCHS, NAMED
from passlab.model.jobs import OPTIONAL_PASSES
from passlab.toolchain import releases

_VALUES: dict[str, Sequence[str]] = {
    "triton": (*releases.ALL, "all"),
    "arch": (*map(str, ALL_ARCHS), *NAMED, "all"),
    "skip_pass": OPTIONAL_PASSES,
}


def make_parser() -> Parser:
    parser = Parser("completion", 'Put eval "$(passlab completion bash)" in ~/.bashrc, or the like for your shell.')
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
    for action in chosen._actions:
        if action.dest in _VALUES:
            action.completer = argcomplete.ChoicesCompleter(_VALUES[action.dest])
    argcomplete.autocomplete(chosen, always_complete_options=False)
