"""The commands, grouped by the job that people come with."""

from __future__ import annotations

from typing import NamedTuple


class Command(NamedTuple):
    purpose: str
    example: str  # What follows its name.


JOBS = {
    "Find out what is wrong": {
        "repro": Command(
            "compile a script's kernels on any release, run them if there is a GPU, and name what fails",
            "script.py --verify --triton all",
        ),
        "check": Command(
            "find int32 overflows, false alignment hints, stale handles and bad autotune keys", "script.py"
        ),
        "exec": Command(
            "run any command as if this machine had a GPU, with its kernels on the emulator", "-- pytest tests"
        ),
        "run": Command("run a bundle on this machine's GPU", "case.bundle"),
    },
    "Get past a bug, and report it": {
        "fix": Command("find workarounds for each failure, and try them", "script.py --verify"),
        "reduce": Command("shrink a failing script, and the IR of its guilty pass", "crash.log -o small"),
        "report": Command(
            "reduce, scan all releases, and write the upstream bug report", "script.py --verify -o report"
        ),
    },
    "See what the compiler does": {
        "diff": Command(
            "show what changes between releases, architectures, warps or stages, and from which pass",
            "script.py --triton 3.6.0,3.9.0",
        ),
        "passes": Command(
            "list the passes of a cell and what each changed, or write them as a page", "script.py --html passes.html"
        ),
        "emit": Command("print a stage of compilation, or the IR before or after a pass", "script.py --stage ptx"),
        "layout": Command(
            "draw a layout, explain a conversion, or list those of a script", "show script.py --html layouts.html"
        ),
    },
    "Test the compiler": {
        "layout prove": Command(
            "check a release's lowerings of layouts against their definitions, on the emulator",
            "--triton 3.6.0 --minutes 5",
        ),
        "fuzz": Command(
            "look for new compiler bugs with generated programs, and report each", "--minutes 10 -o campaign"
        ),
        "case": Command(
            "write a lit case for what a pass does to a kernel", "script.py --pass tritongpu-coalesce -o case.mlir"
        ),
        "opt": Command("run passes on IR, as triton-opt does", "kernel.ttgir --tritongpu-coalesce"),
    },
    "Set up": {
        "toolchain": Command("list, add or remove cached Triton releases", "add 3.2.0"),
        "clean": Command("remove saved failures, lit's output, and what killed runs left behind", "--releases"),
        "completion": Command("print the script with which a shell completes these commands", "bash"),
    },
}
COMMANDS = {name: command for commands in JOBS.values() for name, command in commands.items()}


def usage() -> str:
    lines = ["usage: passlab COMMAND ..."]
    for job, commands in JOBS.items():
        lines += ["", job]
        for name, command in commands.items():
            lines += [f"  {name:<13} {command.purpose}", f"{'':<18}passlab {name} {command.example}"]
    return "\n".join([*lines, "", "Every command has --help."])


def split_command(words: list[str]) -> tuple[str, list[str]]:
    """The name, which may be none that is known, and the arguments."""
    length = 2 if " ".join(words[:2]) in COMMANDS else 1
    return " ".join(words[:length]), words[length:]


def module_of(name: str) -> str:
    """It has `make_parser()` and `main(arguments)`."""
    return f"passlab.cli.{name.split()[-1]}"
