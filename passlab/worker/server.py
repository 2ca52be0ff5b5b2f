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
from pathlib import Path
from typing import NoReturn

from passlab.model.errors import NotBound, PasslabError, disk_full
from passlab.model.jobs import CaptureJob, CompileJob, EmulateJob, ExtractJob, OptJob, ReplayJob
from passlab.model.messages import (
    Errand,
    FindPtxas,
    Fork,
    Forked,
    HoldRelease,
    KnowsArch,
    Message,
    Prepare,
    Reap,
    Reaped,
    ScratchIsFull,
    Task,
    TaskFailed,
)
from passlab.model.processes import kill_session
from passlab.model.scratch import remove_when_abandoned
from passlab.model.wire import Channel

# Each is imported when first needed, since most need Triton, which a root does not have.
_HANDLERS: dict[object, str] = {
    Prepare: "release:prepare",
    KnowsArch: "release:answer_knows",
    FindPtxas: "release:answer_ptxas",
    HoldRelease: "release:hold_release",
    CaptureJob: "capture.script:capture",
    CompileJob: "compile.job:compile_job",
    ExtractJob: "capture.extract:extract",
    OptJob: "compile.opt:run_passes",
    ReplayJob: "gpu.replay:replay_call",
    EmulateJob: "emulate:emulate_call",
    Errand.LIST_PASSES: "compile.opt:list_passes",
    Errand.WARM_UP_FOR_PASSES: "compile.opt:warm_up",
    Errand.DESCRIBE_DEVICE: "gpu.replay:describe_device",
    Errand.SERVE: "server:serve_tasks",
}
real_exit = os._exit  # Capture replaces `os._exit` for the script's sake.


def start(descriptor: int, scratch: str) -> NoReturn:
    """The root's life. When the parent goes, however it goes, so do every process below and the scratch folder."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        with contextlib.suppress(EOFError, ConnectionError):
            serve(Channel(socket.socket(fileno=descriptor), Path(scratch)))
    finally:
        kill_session(os.getpid())
    remove_when_abandoned(Path(scratch))
    real_exit(0)


def serve(channel: Channel) -> Message:
    """Forks, reaps and performs tasks on request. Returns the first message that is no request."""
    while True:
        message = channel.receive()
        if isinstance(message, Fork):
            channel.send(Forked(_fork(channel, message)))
        elif isinstance(message, Reap):
            channel.send(Reaped(_reap(message.pid)))
        elif isinstance(message, Task):
            _perform(channel, message)
        else:
            return message


def serve_tasks(channel: Channel, errand: Errand) -> None:
    serve(channel)


def _handler(task: Task) -> Callable[[Channel, Task], None]:
    module, function = _HANDLERS[task if isinstance(task, Errand) else type(task)].split(":")
    return getattr(importlib.import_module(f"passlab.worker.{module}"), function)


def _perform(channel: Channel, task: Task) -> None:
    try:
        _handler(task)(channel, task)
    except (EOFError, ConnectionError):
        raise
    except PasslabError as error:
        channel.send(TaskFailed(str(error), internal=False, not_bound=isinstance(error, NotBound)))
    except Exception as error:  # A process boundary: but for a full disk, whatever gets here is passlab's own fault.
        channel.send(ScratchIsFull() if disk_full(error) else TaskFailed(traceback.format_exc(), internal=True))


def _fork(channel: Channel, request: Fork) -> int:
    child_channel = channel.take_passed()
    flush()
    pid = os.fork()
    if pid:
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        child_channel.close()
        return pid
    try:
        os.setpgid(0, 0)  # ptxas joins this group, so one signal ends both.
        channel.close()
        _redirect(request.log)
        _perform(child_channel, request.task)
        flush()
    finally:
        real_exit(0)


def _redirect(log: str) -> None:
    for target, path in ((1, log + ".out"), (2, log)):
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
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
