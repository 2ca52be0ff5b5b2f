"""The entry point: picks the command, and ends with the exit status of any error."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import TextIO

from passlab.model.errors import Error, disk_full
from passlab.model.version import __version__
from passlab.report.words import printable

COMMANDS = {
    "repro": "compile a script's kernels on any release, run them if there is a GPU, and name what fails",
    "run": "run a bundle on this machine's GPU",
    "exec": "run any command as if this machine had a GPU, with its kernels on the emulator",
    "diff": "show what changes between releases, architectures, warps or stages, and from which pass",
    "passes": "list the passes of a cell and what each changed, or write them as a page",
    "case": "write a lit case for what a pass does to a kernel",
    "emit": "print a stage of compilation, or the IR before or after a pass",
    "opt": "run passes on IR, as triton-opt does",
    "reduce": "shrink a failing script, and the IR of its guilty pass",
    "report": "reduce, scan all releases, and write the upstream bug report",
    "fix": "find workarounds for each failure, and try them",
    "check": "find int32 overflows, false alignment hints, stale handles and bad autotune keys",
    "layout": "draw a layout, explain a conversion, or list those of a script",
    "fuzz": "look for new compiler bugs with generated programs, and report each",
    "toolchain": "list, add or remove cached Triton releases",
    "clean": "remove saved failures, lit's output, and what killed runs left behind",
}
_QUESTIONS = ("-h", "--help", "help", "--version")


def _usage() -> str:
    commands = "".join(f"  {name:<10} {purpose}\n" for name, purpose in COMMANDS.items())
    return f"usage: passlab COMMAND ...\n\n{commands}\nStart with `passlab repro script.py`. Every command has --help."


def main(argv: Sequence[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    _fill_closed_streams()
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda **how: None)(errors="replace")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    status, complaint = _ending(name, arguments)
    _finish(sys.stdout, "")
    _finish(sys.stderr, complaint and printable(complaint) + "\n")
    return status


def _fill_closed_streams() -> None:
    """Otherwise the next file or socket would get the stream's descriptor, and with it a worker's output."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    for name, number in (("stdin", 0), ("stdout", 1), ("stderr", 2)):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(number, "w" if number else "r", closefd=False))


def _finish(stream: TextIO, text: str) -> None:
    """What cannot be written is dropped, or Python would try again as it exits, and change the status."""
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _ending(name: str, arguments: list[str]) -> tuple[int, str]:
    """The exit status, and what standard error is to say."""
    if name not in (*COMMANDS, *_QUESTIONS):
        return 2, f"passlab: unknown command {name!r}; see passlab --help" if name else _usage()
    try:
        status = _run(name, arguments)
        sys.stdout.flush()
        return status, ""
    except Error as error:
        return error.exit_status, f"passlab {name}: {error}"
    except KeyboardInterrupt:
        return 2, f"passlab {name}: interrupted"
    except BrokenPipeError:  # The reader has seen enough.
        return 2, ""
    except OSError as error:
        return 2, f"passlab {name}: {disk_full(error) or error}"
    except Exception:  # Left alone it would exit with 1, which means that a fault was found.
        return 2, f"passlab {name}: internal error (not a Triton bug)\n{traceback.format_exc()}"


def _run(name: str, arguments: list[str]) -> int:
    if name in _QUESTIONS:
        print(f"passlab {__version__}" if name == "--version" else _usage())
        return 0
    return importlib.import_module(f"passlab.cli.{name}").main(arguments)
