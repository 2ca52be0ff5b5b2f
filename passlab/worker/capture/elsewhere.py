"""Notices where a script may launch out of capture's sight, and waits for its threads as Python would."""

from __future__ import annotations

import atexit
import functools
import os
import re
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

from passlab.model.capture import LaunchesElsewhere, Unseen
from passlab.model.launch import Location
from passlab.worker.capture.frames import caller, is_machinery

Note = Callable[[LaunchesElsewhere], None]
# Commands that may run Python. Scripts and libraries also ask tools such as nvidia-smi and git, which launch nothing.
_RUNS_PYTHON = re.compile(r"(?:^|[\s/'])(?:python[\d.]*|pytest|torchrun|accelerate|deepspeed)(?:$|[\s'])|\.(?:py|sh)\b")


def watch(note: Note, on_gpu: bool) -> None:
    _watch_processes(note)
    _watch_exit_handlers(note)
    if "torch" in sys.modules:
        _watch_torch(sys.modules["torch"], note, on_gpu)


def _watch_exit_handlers(note: Note) -> None:
    """The process stays to compile, so they are never run. Libraries register many, to clean up."""
    real = atexit.register

    def register(function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(function, "__module__", None) == "__main__":
            note(LaunchesElsewhere(Unseen.EXIT_HANDLER, caller()))
        return real(function, *args, **kwargs)

    atexit.register = register


def _watch_processes(note: Note) -> None:
    popen, system, start = subprocess.Popen.__init__, os.system, BaseProcess.start

    def note_command(command: object) -> None:
        if _RUNS_PYTHON.search(str(command)):
            note(LaunchesElsewhere(Unseen.OTHER_PROGRAM, caller()))

    def watched_popen(process: Any, args: Any, *rest: Any, **options: Any) -> None:
        if not is_machinery(_starter()):
            note_command(args)
        popen(process, args, *rest, **options)

    def watched_system(command: Any) -> int:
        note_command(command)
        return system(command)

    def watched_start(process: Any) -> None:
        start(process)
        if process._popen.method != "fork":  # A forked child reports its launches itself.
            note(LaunchesElsewhere(Unseen.OTHER_PROGRAM, caller()))

    subprocess.Popen.__init__, os.system, BaseProcess.start = watched_popen, watched_system, watched_start  # type: ignore[assignment, method-assign]


def _starter() -> str:
    """The file that called `subprocess`."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe(2)))
    return next((file for file in files if file != subprocess.__file__), "")


def _watch_torch(torch: Any, note: Note, on_gpu: bool) -> None:
    real_compile, register = torch.compile, torch.library.Library.impl

    def compile_eagerly(model: Any = None, **options: Any) -> Any:
        """Libraries compile much at import, so only a call counts."""
        if model is None:
            return functools.partial(compile_eagerly, **options)
        compiled = real_compile(model, **options)
        if options.get("disable") or options.get("backend", "inductor") != "inductor" or isinstance(compiled, type):
            return compiled

        def note_call(*ignored: Any) -> None:
            note(LaunchesElsewhere(Unseen.TORCH_COMPILE, caller()))

        @functools.wraps(compiled, updated=())
        def call(*args: Any, **kwargs: Any) -> Any:
            note_call()
            return compiled(*args, **kwargs)

        if isinstance(compiled, torch.nn.Module):
            compiled.register_forward_pre_hook(note_call)
            return compiled
        return call

    @functools.wraps(register)
    def impl(library: Any, name: Any, function: Any, dispatch_key: str = "", **options: Any) -> None:
        is_for_gpu = (dispatch_key or library.dispatch_key) == "CUDA" and library.ns == "aten"
        if is_for_gpu and not on_gpu and not is_machinery(sys._getframe(1).f_code.co_filename):
            note(LaunchesElsewhere(Unseen.DISPATCH_OVERRIDE, caller()))
        register(library, name, function, dispatch_key, **options)

    torch.compile, torch.library.Library.impl = compile_eagerly, impl


def wait_for_threads(note: Note) -> None:
    """Python ends daemon threads where they stand, so on another day they may get further."""
    if threading.active_count() == 1:
        return
    threading._shutdown()  # type: ignore[attr-defined]
    for ident, innermost in sys._current_frames().items():
        places = (Location(frame.f_code.co_filename, line) for frame, line in traceback.walk_stack(innermost))
        own = next((place for place in places if not is_machinery(place.file) and "-packages" not in place.file), None)
        if own and ident != threading.get_ident():
            note(LaunchesElsewhere(Unseen.DAEMON_THREAD, own))
