"""The entry point: picks the command, and ends with the exit status of any error."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import TextIO

from passlab.cli.commands import COMMANDS, module_of, split_command, usage
from passlab.model.errors import Error, disk_full
from passlab.model.version import __version__
from passlab.report.words import printable

_QUESTIONS = ("-h", "--help", "help", "--version")


def main(argv: Sequence[str] | None = None) -> int:
    name, arguments = split_command(list(sys.argv[1:] if argv is None else argv))
    if not name and "_ARGCOMPLETE" in os.environ:
        importlib.import_module(module_of("completion")).complete()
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
        return 2, f"passlab: unknown command {name!r}; see passlab --help" if name else usage()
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
        print(f"passlab {__version__}" if name == "--version" else usage())
        return 0
    return importlib.import_module(module_of(name)).main(arguments)
