"""Runs the user's script as `python script.py` would, then stays as the fork server for its cells.

It may then be given another script. Only the fuzzer does so, whose scripts leave nothing behind.
"""

from __future__ import annotations

import ast
import builtins
import dataclasses
import os
import sys
import traceback
import types
from typing import Any, NoReturn

from passlab.model.capture import Capture, Stop
from passlab.model.codec import decode
from passlab.model.errors import Error
from passlab.model.files import Blobs
from passlab.model.jobs import CaptureJob, Script
from passlab.model.launch import Location, is_computed
from passlab.model.wire import Channel, Message
from passlab.worker import release
from passlab.worker.capture import intercept
from passlab.worker.capture.checks import GUARD, Checks, guarded
from passlab.worker.capture.recorder import Recorder, caller, is_machinery
from passlab.worker.capture.tuning import Watch
from passlab.worker.server import flush, serve

# Larger tensors are not computed. Values matter to compiling only where they set a size, as index tensors do.
_ELEMENTS_TO_COMPILE = 1 << 22


def capture(channel: Channel, request: Message) -> None:
    job = decode(CaptureJob, request["job"])
    checks = Checks()
    if job.live:
        from passlab.worker.capture.live import LiveRecorder

        recorder: Recorder = LiveRecorder(channel, job, Blobs(request["blobs"]))
    else:
        recorder = Recorder(channel, job, Blobs(request["blobs"]))
        _pretend(job, checks)
    intercept.install(recorder)
    watch = Watch(forgive=job.checking)
    while True:
        channel.send({"capture": _captured(job, recorder, checks, watch)})
        job = dataclasses.replace(job, script=decode(Script, serve(channel)["script"]))
        recorder.launches.clear()


def _captured(job: CaptureJob, recorder: Recorder, checks: Checks, watch: Watch) -> Capture:
    folder = os.getcwd()
    stop = _run(job, checks)
    os.chdir(folder)
    flush()
    seen = {name: tuple(sorted(origins)) for name, origins in checks.seen.items()}
    idle = watch.not_reached(os.path.abspath(job.script.path))
    launches, notes = tuple(recorder.launches.values()), tuple(recorder.notes)
    return Capture(launches, stop, seen, notes, tuple(checks.failed), tuple(watch.problems), idle)


def _pretend(job: CaptureJob, checks: Checks) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if "torch" not in sys.modules:
        return
    import torch

    from passlab.worker.capture import marks, pretend

    pretend.install(job.device, checks, max(_ELEMENTS_TO_COMPILE, job.keep_bytes // 4))
    real = torch.testing.assert_close

    def assert_close(*args: Any, **kwargs: Any) -> None:
        origins = marks.origins(marks.tensors_in((args, kwargs)))
        if origins:
            checks.note_read(origins)
            checks.note_check(caller() or Location("", 0), origins)
        if all(map(is_computed, origins)):
            real(*args, **{"check_device": False, **kwargs})

    torch.testing.assert_close = assert_close


def _exit_script(status: int = 0) -> NoReturn:
    raise SystemExit(status)


def _run(job: CaptureJob, checks: Checks) -> Stop | None:
    path = os.path.abspath(job.script.path)
    main = types.ModuleType("__main__")
    main.__dict__.update({"__file__": path, "__builtins__": builtins, GUARD: checks.guard})
    sys.modules["__main__"] = main
    sys.argv = [job.script.path, *job.script.arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    pid, real_exit = os.getpid(), os._exit
    os._exit = lambda status: _exit_script(status) if os.getpid() == pid else real_exit(status)
    try:
        with open(path, "rb") as file:
            tree = ast.parse(file.read(), path)
        exec(compile(tree if job.live else guarded(tree), path, "exec", dont_inherit=True), main.__dict__)
    except SystemExit as ending:
        return _stop(ending, checks) if ending.code else None
    except (Error, EOFError) as error:
        if _innermost(error).startswith(os.path.dirname(release.__file__)) or isinstance(error, Error):
            raise
        return _stop(error, checks)
    except BaseException as error:  # A process boundary: the script may raise anything.
        traceback.print_exc()
        return _stop(error, checks)
    finally:
        if os.getpid() != pid:  # The script forked, and its child ran off the end.
            real_exit(0)
    return None


def _innermost(error: BaseException) -> str:
    return traceback.extract_tb(error.__traceback__)[-1].filename


def _stop(error: BaseException, checks: Checks) -> Stop:
    frames = traceback.walk_tb(error.__traceback__)
    users = [(frame, line) for frame, line in frames if not is_machinery(frame.f_code.co_filename)]
    location = Location(users[-1][0].f_code.co_filename, users[-1][1]) if users else None
    if isinstance(error, SystemExit):
        message = f"exited with status {error.code}" if isinstance(error.code, int) else f"exited: {error.code}"
    else:
        message = f"{type(error).__name__}: {error}".strip(": ")
    # A helper that raises is often handed values that its caller read.
    origins = next(filter(None, (checks.read_by(frame) for frame, _ in reversed(users))), frozenset())
    deliberate = isinstance(error, (AssertionError, SystemExit)) or _ends_in_raise(error)
    if location and origins and deliberate:
        checks.note_check(location, origins)
        if all(map(is_computed, origins)):
            checks.failed[f"{location.file}:{location.line}"] = None
    return Stop(message, location, deliberate, by_check=bool(origins) and deliberate)


def _ends_in_raise(error: BaseException) -> bool:
    last = traceback.extract_tb(error.__traceback__)[-1]
    return not is_machinery(last.filename) and "raise " in (last.line or "")
