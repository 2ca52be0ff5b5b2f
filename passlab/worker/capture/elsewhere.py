"""Notices where a script may launch out of capture's sight, and waits for its threads and children as Python would."""

from __future__ import annotations

import atexit
import os
import re
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from passlab.model.capture import ChildExited, LaunchesElsewhere, Unseen
from passlab.model.launch import Location
from passlab.model.meeting import is_invited
from passlab.worker.capture.frames import caller, is_machinery

Note = Callable[[LaunchesElsewhere | ChildExited], None]
# Commands that may run Python. Scripts and libraries also ask tools such as nvidia-smi and git, which launch nothing.
_RUNS_PYTHON = re.compile(r"(?:^|[\s/'])(?:python[\d.]*|pytest|torchrun|accelerate|deepspeed)(?:$|[\s'])|\.(?:py|sh)\b")
_IGNORES_PYTHONPATH = re.compile(r"python[\d.]*'?,? '?-\w*[IES]|\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)|\benv -i\b")


class _Started(NamedTuple):
    by: int  # A process id.
    at: Location | None
    status: Callable[[], int | None]


class Watch:
    def __init__(self, note: Note) -> None:
        self.note = note
        self._started: list[_Started] = []

    def note_children(self) -> None:
        """Pools and daemons are ended by SIGTERM as a matter of course."""
        for child in (each for each in self._started if each.by == os.getpid()):
            if (status := child.status()) is None:
                self.note(LaunchesElsewhere(Unseen.RUNNING_CHILD, child.at))
            elif status not in (0, -signal.SIGTERM):
                ending = f"exit status {status}" if status > 0 else signal.Signals(-status).name
                self.note(ChildExited(ending, child.at))

    def watch_exit_handlers(self) -> None:
        """The script's process stays to compile, so they are never run. Libraries register many, to clean up."""
        real = atexit.register

        def register(function: Any, /, *args: Any, **kwargs: Any) -> Any:
            if getattr(function, "__module__", None) == "__main__":
                self.note(LaunchesElsewhere(Unseen.EXIT_HANDLER, caller()))
            return real(function, *args, **kwargs)

        atexit.register = register

    def watch_processes(self) -> None:
        popen, system, start = subprocess.Popen.__init__, os.system, BaseProcess.start

        def note_command(command: object, environment: Any, status: Callable[[], int | None]) -> None:
            if not _RUNS_PYTHON.search(str(command)):
                return
            if _IGNORES_PYTHONPATH.search(str(command)) or not is_invited(environment):
                self.note(LaunchesElsewhere(Unseen.OTHER_PROGRAM, caller()))
            self._started.append(_Started(os.getpid(), caller(), status))

        def watched_popen(process: Any, args: Any, *rest: Any, **options: Any) -> None:
            popen(process, args, *rest, **options)
            env = options.get("env")
            if not is_machinery(_starter()):
                note_command(args, os.environ if env is None else env, process.poll)

        def watched_system(command: Any) -> int:
            status = system(command)
            note_command(command, os.environ, lambda: os.waitstatus_to_exitcode(status))
            return status

        def watched_start(process: Any) -> None:
            start(process)
            if process._popen.method != "fork" and not is_invited(os.environ):
                self.note(LaunchesElsewhere(Unseen.OTHER_PROGRAM, caller()))
            self._started.append(_Started(os.getpid(), caller(), process._popen.poll))

        subprocess.Popen.__init__, os.system, BaseProcess.start = watched_popen, watched_system, watched_start  # type: ignore[assignment, method-assign]


def _starter() -> str:
    """The file that called `subprocess`."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(2)))
    return next((file for file in files if file != subprocess.__file__), "")


def wait_as_python_would(note: Note) -> None:
    _wait_for_threads(note)
    if helpers := sys.modules.get("multiprocessing.util"):
        helpers._exit_function()  # It ends the daemons, and joins the other children.
        helpers._exiting = False  # type: ignore[attr-defined]


def _wait_for_threads(note: Note) -> None:
    """Python ends daemon threads where they stand, so on another day they may get further."""
    if threading.active_count() == 1:
        return
    threading._shutdown()  # type: ignore[attr-defined]
    for ident, innermost in sys._current_frames().items():
        places = (Location(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(innermost))
        own = next((place for place in places if not is_machinery(place.file) and "-packages" not in place.file), None)
        if own and ident != threading.get_ident():
            note(LaunchesElsewhere(Unseen.DAEMON_THREAD, own))
