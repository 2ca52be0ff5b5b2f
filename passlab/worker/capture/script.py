"""Runs the user's script as `python script.py` would, then stays as the fork server for its cells.

It may then be given another script. Only the fuzzer does so, whose scripts leave nothing behind.
"""

from __future__ import annotations

import ast
import builtins
import dataclasses
import io
import linecache
import os
import sys
import threading
import traceback
import types
from typing import NoReturn, cast

from passlab.model.capture import Capture, FailedTest, Frame, InterpreterIgnored, Stop, ThreadFailed
from passlab.model.errors import Error
from passlab.model.jobs import CaptureJob, Script
from passlab.model.launch import Location
from passlab.model.wire import Channel, expect
from passlab.worker import release
from passlab.worker.capture import elsewhere, environment, intercept, pytest_hook
from passlab.worker.capture.checks import GUARD, Checks, guarded, users_lines
from passlab.worker.capture.frames import is_machinery
from passlab.worker.capture.recorder import Recorder
from passlab.worker.capture.tuning import Watch
from passlab.worker.server import flush, serve

# Larger tensors are not computed. Values matter to compiling only where they set a size, as index tensors do.
_ELEMENTS_TO_COMPILE = 1 << 22
_FRAMES_SHOWN = 3


def capture(channel: Channel, job: CaptureJob) -> None:
    cast(io.TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)  # Or a crash would lose what it printed.
    if job.live:
        from passlab.worker.capture.live import LiveRecorder

        recorder: Recorder = LiveRecorder(channel, job)
    else:
        recorder = Recorder(channel, job)
        _pretend(job, recorder.checks)
    watch = Watch(forgive=job.checking)
    _install(recorder, watch)
    while True:
        captured = _captured(job, recorder, watch)
        with recorder.talking:  # A daemon thread may still be launching.
            channel.send(captured)
            job = dataclasses.replace(job, script=expect(Script, serve(channel)))
        recorder.launches.clear()


def _install(recorder: Recorder, watch: Watch) -> None:
    def hook_into_triton() -> None:
        intercept.install(recorder)
        watch.install()

    def thread_failed(failure: threading.ExceptHookArgs) -> None:
        print_failure(failure)
        if failure.exc_value and not isinstance(failure.exc_value, SystemExit):
            recorder.note(ThreadFailed(_stop(failure.exc_value, recorder.checks)))

    def test_failed(error: BaseException) -> None:
        recorder.note(FailedTest(_stop(error, recorder.checks)))

    hook_into_triton()
    if not recorder.job.live:
        pytest_hook.listen(test_failed)
    environment.ignore_interpreter(lambda: recorder.note(InterpreterIgnored()))
    environment.import_again_if_changed(hook_into_triton)
    elsewhere.watch(recorder.note, on_gpu=recorder.job.live)
    print_failure, threading.excepthook = threading.excepthook, thread_failed


def _captured(job: CaptureJob, recorder: Recorder, watch: Watch) -> Capture:
    folder, checks = os.getcwd(), recorder.checks
    stop = _run(job, checks)
    elsewhere.wait_for_threads(recorder.note)
    if stop and watch.problems and stop.exception in ("IndexError", "ValueError"):  # As Triton's autotuner raises.
        stop = dataclasses.replace(stop, bad_key=list(watch.problems)[-1])
    os.chdir(folder)
    flush()
    return Capture(
        tuple(recorder.launches.values()),
        stop,
        checks={name: tuple(sorted(origins)) for name, origins in checks.seen.items()},
        notes=(*recorder.notes, *recorder.gaps()),
        failed_checks=tuple(checks.failed),
        key_problems=tuple(watch.problems),
        not_reached=watch.not_reached(os.path.abspath(job.script.path)),
        close_checks=tuple(checks.close),
        false_comparisons=tuple(checks.false),
        lucky_checks=tuple(each for each in checks.on_unwritten if each not in checks.failed | checks.close),
    )


def _pretend(job: CaptureJob, checks: Checks) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if "torch" in sys.modules:
        from passlab.worker.capture import assertions, pretend

        pretend.install(job.device, checks, max(_ELEMENTS_TO_COMPILE, job.keep_bytes // 4))
        if job.fill and "numpy" in sys.modules:
            assertions.watch_numpy(checks)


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
        return _stop(ending, checks) if ending.code or checks.reaching(users_lines(ending)).made_up else None
    except (Error, EOFError) as error:
        if _innermost(error).startswith(os.path.dirname(release.__file__)) or isinstance(error, Error):
            raise
        return _stop(error, checks)
    except BaseException as error:  # A process boundary: the script may raise anything.
        below_passlab = error.__traceback__ and error.__traceback__.tb_next
        traceback.print_exception(type(error), error, below_passlab)
        return _stop(error, checks)
    finally:
        if os.getpid() != pid:  # The script forked, and its child ran off the end.
            real_exit(0)
    return None


def _innermost(error: BaseException) -> str:
    return traceback.extract_tb(error.__traceback__)[-1].filename


def _stop(error: BaseException, checks: Checks) -> Stop:
    users = [(frame, line) for frame, line in traceback.walk_tb(error.__traceback__) if _is_users(frame)]
    source = checks.reaching(users_lines(error))
    deliberate = isinstance(error, (AssertionError, SystemExit)) or _ends_in_raise(error)
    code = error.code if isinstance(error, SystemExit) else None
    stop = Stop(
        type(error).__name__,
        str(error).strip(),
        frames=tuple(_described(frame, line) for frame, line in users[-_FRAMES_SHOWN:]),
        exit_status=int(code) if isinstance(code, int) else None,
        deliberate=deliberate,
        by_check=bool(source) and deliberate,
        raised_from="".join(traceback.format_exception_only(error.__cause__)) if error.__cause__ else None,
    )
    if stop.location and stop.by_check:
        checks.note_check(stop.location, source, failed=True)
    return stop


def _is_users(frame: types.FrameType) -> bool:
    return not is_machinery(frame.f_code.co_filename)


def _described(frame: types.FrameType, line: int) -> Frame:
    file = frame.f_code.co_filename
    return Frame(Location(file, line), frame.f_code.co_name, linecache.getline(file, line).strip())


def _ends_in_raise(error: BaseException) -> bool:
    last = traceback.extract_tb(error.__traceback__)[-1]
    return not is_machinery(last.filename) and "raise " in (last.line or "")
