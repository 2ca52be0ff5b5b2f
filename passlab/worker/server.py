"""The fork server that every long-lived worker runs.

Workers form a tree. The root imports torch; a fork of it imports one Triton release; a fork of that runs the user's
script; a fork of that compiles one cell. Each has its own socket to the parent, so a crash costs one leaf and every
import is paid once.
"""

from __future__ import annotations

import contextlib
import importlib
import os
import resource
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

from passlab.model.errors import PasslabError
from passlab.model.processes import kill_session
from passlab.model.wire import Channel, Message

_TASKS = {
    "torch": "passlab.worker.release:load_torch",
    "nothing": "passlab.worker.release:load_nothing",
    "knows": "passlab.worker.release:answer_knows",
    "ptxas": "passlab.worker.release:answer_ptxas",
    "release": "passlab.worker.release:hold_release",
    "capture": "passlab.worker.capture.script:capture",
    "compile": "passlab.worker.compile.job:compile_job",
    "extract": "passlab.worker.capture.extract:extract",
    "opt": "passlab.worker.compile.opt:run_passes",
    "passes": "passlab.worker.compile.opt:list_passes",
    "device": "passlab.worker.gpu.replay:describe_device",
    "replay": "passlab.worker.gpu.replay:replay_calls",
}
_exit = os._exit  # Capture replaces `os._exit` for the script's sake.


def start(descriptor: int) -> NoReturn:
    """The root's life. When the parent goes, however it goes, so does every process below."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        with contextlib.suppress(EOFError, ConnectionError):
            serve(Channel(socket.socket(fileno=descriptor)))
    finally:
        kill_session(os.getpid())
    _exit(0)


def serve(channel: Channel) -> Message:
    """Forks and reaps on request, until the parent says to resume; returns what it said."""
    while True:
        request = channel.receive()
        if "fork" in request:
            channel.send({"pid": _fork(channel, request)})
        elif "reap" in request:
            channel.send({"status": _reap(request["reap"])})
        elif "do" in request:
            _perform(request["do"], channel, request)
        else:
            return request


def _task(name: str) -> Callable[[Channel, Message], None]:
    module, function = _TASKS[name].split(":")
    return getattr(importlib.import_module(module), function)


def _perform(task: str, channel: Channel, request: Message) -> None:
    try:
        _task(task)(channel, request)
    except (EOFError, ConnectionError):
        raise
    except PasslabError as error:
        channel.send({"refusal": str(error)})
    except Exception:  # A process boundary: whatever gets here is passlab's own fault.
        channel.send({"internal": traceback.format_exc()})


def _fork(channel: Channel, request: Message) -> int:
    flush()
    pid = os.fork()
    if pid:
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        request["socket"].close()
        return pid
    try:
        os.setpgid(0, 0)  # ptxas joins this group, so one signal ends both.
        channel.close()
        _redirect(request["log"])
        _perform(request["fork"], Channel(request["socket"]), request)
        flush()
    finally:
        _exit(0)


def _redirect(log: str) -> None:
    for target, path in ((1, log + ".out"), (2, log)):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(descriptor, target)
        os.close(descriptor)


def _reap(pid: int) -> int:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
