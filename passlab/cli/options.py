"""The arguments that commands share."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from passlab.cli.commands import COMMANDS
from passlab.cli.progress import open_progress
from passlab.model.cards import parse_archs
from passlab.model.errors import PasslabError
from passlab.model.jobs import MODULE_FLAG, Policy
from passlab.model.target import Target
from passlab.report.terminal import AskedFor
from passlab.report.transcript import Transcriber
from passlab.session.axes import Axes
from passlab.session.ir_file import IR_SUFFIXES
from passlab.session.load import load
from passlab.session.session import Subject
from passlab.toolchain.lab import Lab
from passlab.workflows.options import (
    amount,
    count,
    make_axes,
    make_limits,
    optional_pass,
    require_inputs,
    several,
    stage_count,
    warp_count,
)

_SUBJECTS = (
    "a script, tests or a test id, a notebook, Markdown, `torchrun`, IR, a crash log, a folder of Triton's cache, "
    "or a tritonparse trace"
)


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, epilog: str | None = None) -> None:
        purpose, example = COMMANDS[command]
        description = f"{purpose[0].upper()}{purpose[1:]}. For example: passlab {command} {example}"
        super().__init__(prog=f"passlab {command}", description=description, epilog=epilog, allow_abbrev=False)
        self.add_argument(
            "--verbose",
            action="store_true",
            help="show what the script and the compiler print, and how to repeat a step",
        )

    def error(self, message: str) -> NoReturn:
        raise PasslabError(f"{message}; see {self.prog} --help")

    def add_subject(self) -> None:
        subject = self.add_mutually_exclusive_group(required=True)
        subject.add_argument("script", nargs="?", metavar="SCRIPT", help=_SUBJECTS)
        self.add_module(subject)
        self.epilog = "The script's own arguments follow `--`. " + (self.epilog or "")

    def add_module(self, group: argparse._ActionsContainer | None = None) -> None:
        (group or self).add_argument("-m", dest="module", metavar="MODULE", help="run a module, as `python -m` does")

    def add_json(self) -> None:
        self.add_argument("--json", metavar="FILE|-", help="write the results as JSON; - is standard output")

    def add_emulate(self) -> None:
        self.add_argument("--emulate", action="store_true", help="judge results on the emulator, even with a GPU")

    def add_strict(self) -> None:
        explanation = "for CI: exit 1 also if a kernel is itself wrong, and 2 if anything was left undone"
        self.add_argument("--strict", action="store_true", help=explanation)

    def add_verify(self) -> None:
        self.add_argument("--verify", action="store_true", help="judge results too; with no GPU, on the emulator")

    def add_patch(self) -> None:
        self.add_argument("--patch", action="store_true", help="apply passlab's repairs for the release")
        self.add_argument(
            "--skip-pass", action="append", default=[], type=optional_pass, metavar="PASS", help="leave out a pass"
        )

    def add_choice_of_cell(self) -> None:
        self.add_argument("--kernel", metavar="NAME", help="only this kernel")
        self.add_argument("--cell", type=count, metavar="N", help="the cell with this number in `passlab passes`")

    def add_ray(self) -> None:
        self.add_argument("--ray", metavar="ADDRESS", help="run the jobs on this Ray cluster")

    def add_cells(self, left_out: str = "keeps the script's own value", seconds: str = "120") -> None:
        cells = self.add_argument_group(f"cells (an option left out {left_out})")
        lists = {"action": "extend", "default": []}
        for flag, read, example, purpose in (
            ("--warps", several(warp_count), "4,8", "values of num_warps"),
            ("--stages", several(stage_count), "1,3", "values of num_stages"),
            ("--arch", _archs, "sm_90,mi300x", "architectures, cards or `all` (default: sm_80,sm_90)"),
            (
                "--triton",
                several(str),
                "3.2.0,3.9.0|all|PATH",
                "releases, or other Pythons (default: the installed one)",
            ),
        ):
            cells.add_argument(flag, type=read, metavar=example, help=purpose, **lists)  # type: ignore[arg-type]
        self.add_limits(seconds)

    def add_limits(self, seconds: str = "120") -> None:
        limits = self.add_argument_group("limits")
        limits.add_argument("--jobs", "-j", type=count, metavar="N", help="compiles at a time (default: all cores)")
        limits.add_argument(
            "--timeout", type=amount, metavar="SECONDS", help=f"for one compile or run (default: {seconds})"
        )
        limits.add_argument("--script-timeout", type=amount, metavar="SECONDS", help="for the script (default: 60)")
        limits.add_argument("--memory", type=amount, metavar="GB", help="for one compile (default: 8)")

    def read(self, arguments: Sequence[str]) -> argparse.Namespace:
        """What follows `--` is kept in `rest`."""
        split = arguments.index("--") if "--" in arguments else len(arguments)
        options, unknown = self.parse_known_args(arguments[:split])
        if getattr(options, "module", None) is not None:
            options.script = MODULE_FLAG + options.module
        is_ir = getattr(options, "script", "").lower().endswith(IR_SUFFIXES)
        if unknown and not (is_ir and all(word.startswith("-") for word in unknown)):  # For IR they are passes.
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        options.rest = (*unknown, *arguments[split + 1 :])
        return options


def _archs(text: str) -> list[Target]:
    return [arch for named in several(parse_archs)(text) for arch in named]


def subject_of(options: argparse.Namespace) -> Subject:
    subject = load(options.script, options.rest)
    if getattr(options, "verify", False):
        require_inputs(subject, "--verify")
    return subject


def axes_of(options: argparse.Namespace) -> Axes:
    policy = Policy(getattr(options, "patch", False), tuple(getattr(options, "skip_pass", ())))
    return make_axes(options.triton, options.arch, options.warps, options.stages, policy)


def asked_for(options: argparse.Namespace) -> AskedFor:
    lists = {"--triton": options.triton, "--arch": options.arch, "--warps": options.warps, "--stages": options.stages}
    cells = [word for flag, values in lists.items() if values for word in (flag, ",".join(map(str, values)))]
    skipped = [word for name in options.skip_pass for word in ("--skip-pass", name)]
    amounts = {"--timeout": options.timeout, "--script-timeout": options.script_timeout, "--memory": options.memory}
    limits = [word for flag, value in amounts.items() if value for word in (flag, f"{value:g}")]
    return AskedFor(tuple(cells), ("--patch", *skipped) if options.patch else tuple(skipped), tuple(limits))


def lab_of(options: argparse.Namespace, campaign: Path | None = None) -> Lab:
    limits = make_limits(options.jobs, options.timeout, options.script_timeout, options.memory)
    return Lab(limits, open_progress(), Transcriber(limits, campaign) if options.verbose else None)
