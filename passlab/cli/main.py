"""The entry point: picks the command, and ends with the exit status of any error."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import traceback
from collections.abc import Sequence

from passlab.model.errors import Error
from passlab.model.version import __version__
from passlab.report.words import printable

COMMANDS = {
    "repro": "compile a script's kernels on any release, run them if there is a GPU, and name what fails",
    "run": "run a bundle on this machine's GPU",
    "emit": "print a stage of compilation: ttir, ttgir, llir, ptx or sass",
    "opt": "run passes on IR, as triton-opt does",
    "reduce": "shrink a failing script, and the IR of its guilty pass",
    "report": "reduce, scan all releases, and write the upstream bug report",
    "fix": "find workarounds for each failure, and try them",
    "check": "find int32 overflows, false alignment hints, stale handles and bad autotune keys",
    "layout": "draw a layout, explain a conversion, or list those of a script",
    "fuzz": "look for new compiler bugs with generated programs, and report each",
    "toolchain": "list, add or remove cached Triton releases",
}


def _usage() -> str:
    commands = "".join(f"  {name:<10} {purpose}\n" for name, purpose in COMMANDS.items())
    return f"usage: passlab COMMAND ...\n\n{commands}\nStart with `passlab repro script.py`. Every command has --help."


def main(argv: Sequence[str] | None = None) -> int:
    name, *arguments = (sys.argv[1:] if argv is None else argv) or [""]
    if name in ("-h", "--help", "help", "--version"):
        print(f"passlab {__version__}" if name == "--version" else _usage())
        return 0
    if name not in COMMANDS:
        print(f"passlab: unknown command {name!r}; see passlab --help" if name else _usage(), file=sys.stderr)
        return 2
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", lambda **how: None)(errors="replace")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    return _run(name, arguments)


def _run(name: str, arguments: list[str]) -> int:
    try:
        status: int = importlib.import_module(f"passlab.cli.{name}").main(arguments)
        sys.stdout.flush()
        return status
    except Error as error:
        print(f"passlab {name}: {printable(str(error))}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        print(f"passlab {name}: interrupted", file=sys.stderr)
    except BrokenPipeError:  # The reader has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(f"passlab {name}: {error}", file=sys.stderr)
    except Exception:  # Left alone it would exit with 1, which means that a fault was found.
        print(f"passlab {name}: internal error (not a Triton bug)\n{traceback.format_exc()}", file=sys.stderr)
    return 2
