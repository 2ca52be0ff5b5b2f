"""The arguments that commands share."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from typing import NoReturn

from passlab.cli.main import COMMANDS
from passlab.cli.progress import open_progress
from passlab.model.errors import PasslabError
from passlab.model.jobs import OPTIONAL_PASSES, Policy
from passlab.model.target import parse_arch
from passlab.session.axes import Axes
from passlab.session.subject import IR_SUFFIXES, IrFile, Subject, load
from passlab.toolchain.lab import Lab, Limits
from passlab.toolchain.releases import resolve

_LEAST_SCRIPT_SECONDS = 15.0  # Importing a kernel library takes several, however short a compile is allowed to be.


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, epilog: str | None = None) -> None:
        purpose = COMMANDS[command.split()[0]]
        description = purpose[0].upper() + purpose[1:] + "."
        super().__init__(prog=f"passlab {command}", description=description, epilog=epilog, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise PasslabError(f"{message}; see {self.prog} --help")

    def add_subject(self) -> None:
        self.add_argument("script", metavar="SCRIPT", help="a script, or a .ttir, .ttgir or .mlir file")
        self.epilog = "The script's own arguments follow `--`. " + (self.epilog or "")

    def add_json(self) -> None:
        self.add_argument("--json", metavar="FILE|-", help="write the results as JSON; - is standard output")

    def add_verify(self) -> None:
        self.add_argument("--verify", action="store_true", help="judge results by the reference evaluator, GPU or not")

    def add_patch(self) -> None:
        self.add_argument("--patch", action="store_true", help="apply passlab's repairs for the release")
        self.add_argument(
            "--skip-pass", action="append", default=[], choices=OPTIONAL_PASSES, metavar="PASS", help="leave out a pass"
        )

    def add_ray(self) -> None:
        self.add_argument("--ray", metavar="ADDRESS", help="run the jobs on this Ray cluster")

    def add_cells(self, fuzzing: bool = False) -> None:
        left_out = "is varied" if fuzzing else "keeps the script's own value"
        cells = self.add_argument_group(f"cells (an option left out {left_out})")
        lists = {"action": "extend", "default": []}
        for flag, item, example, purpose in (
            ("--warps", _warps, "4,8", "values of num_warps"),
            ("--stages", _stages, "1,3", "values of num_stages"),
            ("--arch", parse_arch, "sm_80,sm_90", "architectures (default: sm_80,sm_90)"),
            ("--triton", str, "3.2.0,3.9.0|all|PATH", "releases, or other Pythons (default: the installed one)"),
        ):
            cells.add_argument(flag, type=_several(item), metavar=example, help=purpose, **lists)  # type: ignore[arg-type]
        self.add_limits("20 in the search, 120 in triage" if fuzzing else "120")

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
        is_ir = getattr(options, "script", "").lower().endswith(IR_SUFFIXES)
        if unknown and not (is_ir and all(word.startswith("-") for word in unknown)):  # For IR they are passes.
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        options.rest = (*unknown, *arguments[split + 1 :])
        return options


def _several(item: Callable[[str], object]) -> Callable[[str], list[object]]:
    def parse(text: str) -> list[object]:
        if not (parts := [part.strip() for part in text.split(",") if part.strip()]):
            raise argparse.ArgumentTypeError("give at least one value")
        return [item(part) for part in parts]

    return parse


def count(text: str, least: int = 1, limit: int = 1 << 31) -> int:
    if not (text.isascii() and text.isdigit() and least <= int(text) < limit):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < 1e9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return value


def _warps(text: str) -> int:
    if (warps := count(text)) not in (1, 2, 4, 8, 16, 32):
        raise argparse.ArgumentTypeError(f"num_warps must be a power of two from 1 to 32, not {warps}")
    return warps


def _stages(text: str) -> int:
    return count(text, least=0)


def subject_of(options: argparse.Namespace) -> Subject:
    subject = load(options.script, options.rest)
    if getattr(options, "verify", False) and isinstance(subject, IrFile):
        raise PasslabError("--verify needs a script: a file of IR has no inputs to run on")
    return subject


def axes_of(options: argparse.Namespace) -> Axes:
    archs, warps, stages = (tuple(dict.fromkeys(each)) for each in (options.arch, options.warps, options.stages))
    policy = Policy(getattr(options, "patch", False), tuple(getattr(options, "skip_pass", ())))
    return Axes(tuple(resolve(options.triton)), archs, warps, stages, policy, skip_unavailable="all" in options.triton)


def lab_of(options: argparse.Namespace) -> Lab:
    usual = Limits()
    script_seconds = max(options.timeout, _LEAST_SCRIPT_SECONDS) if options.timeout else usual.script_seconds
    limits = Limits(
        jobs=options.jobs or usual.jobs,
        compile_seconds=options.timeout or usual.compile_seconds,
        script_seconds=options.script_timeout or script_seconds,
        memory_bytes=int(options.memory * 2**30) if options.memory else usual.memory_bytes,
    )
    return Lab(limits, open_progress())
