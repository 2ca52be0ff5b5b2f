"""Runs the user's script as `python script.py` would, then stays as the fork server for its cells.

It may then be given another script. Only the fuzzer does so, whose scripts leave nothing behind.
"""

from __future__ import annotations

import ast
import builtins
import dataclasses
import io
import os
import runpy
import sys
import traceback
import types
from typing import NoReturn, cast

from passlab.model import meeting
from passlab.model.capture import Capture, Stop
from passlab.model.errors import Error, PasslabError
from passlab.model.jobs import CaptureJob, Script
from passlab.model.wire import Channel, expect
from passlab.worker import release
from passlab.worker.capture import elsewhere, environment, pasted_inductor, pytest_hook
from passlab.worker.capture.alarm import Alarm
from passlab.worker.capture.checks import Checks, guarded, users_lines
from passlab.worker.capture.frames import is_machinery
from passlab.worker.capture.hooks import Hooks
from passlab.worker.capture.recorder import Recorder
from passlab.worker.capture.stops import stop_of
from passlab.worker.server import flush, real_exit, serve


def capture(channel: Channel, job: CaptureJob) -> None:
    cast(io.TextIOWrapper, sys.stdout).reconfigure(line_buffering=True)  # Or a crash would lose what it printed.
    hooks = _install(channel, job)
    while True:
        captured = _captured(job, hooks)
        with hooks.recorder.talking:  # A daemon thread may still be launching.
            channel.send(captured)
            job = dataclasses.replace(job, script=expect(Script, serve(channel)))
        hooks.recorder.launches.clear()


def _install(channel: Channel, job: CaptureJob) -> Hooks:
    if job.live:
        from passlab.worker.capture.live import LiveRecorder

        os.environ["TORCHDYNAMO_DISABLE"] = "1"
        hooks = Hooks(LiveRecorder(channel, job))
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        hooks = Hooks(Recorder(channel, job))
        if "torch" in sys.modules:
            hooks.hook_into_torch()
    if job.meeting:
        os.environ.update(meeting.invite(job.meeting, job, job.site, os.environ))
    hooks.hook_into_triton()
    hooks.hook_into_python()
    hooks.elsewhere.watch_exit_handlers()
    environment.import_again_if_changed(hooks.hook_into_triton)
    return hooks


def _captured(job: CaptureJob, hooks: Hooks) -> Capture:
    folder, problems = os.getcwd(), hooks.watch.problems
    alarm, stop = Alarm(hooks.recorder.talking), None
    with alarm.armed():
        stop = _run(job, hooks.checks)
        if not alarm.stop:
            elsewhere.wait_as_python_would(hooks.recorder.note)
    stop = alarm.stop or stop
    if stop and problems and stop.exception in ("IndexError", "ValueError"):  # As Triton's autotuner raises.
        stop = dataclasses.replace(stop, bad_key=list(problems)[-1])
    os.chdir(folder)
    flush()
    return hooks.captured(stop)


def _exit_script(status: int = 0) -> NoReturn:
    raise SystemExit(status)


def _enter(script: Script) -> tuple[types.ModuleType, str]:
    """Makes the module `__main__` as Python would, and gives the path of its source."""
    sys.modules["__main__"] = main = types.ModuleType("__main__")
    sys.argv = [script.path, *script.arguments]
    if script.is_module:
        sys.path.insert(0, os.getcwd())
        _, spec, _ = runpy._get_module_details(script.path, _NoModule)  # type: ignore[attr-defined]
        main.__spec__, main.__package__, sys.argv[0] = spec, spec.parent, spec.origin
    else:
        sys.path.insert(0, os.path.dirname(os.path.realpath(script.home or script.path)))
    path = os.path.abspath(sys.argv[0])
    main.__dict__.update({"__file__": path, "__builtins__": builtins})
    return main, path


class _NoModule(PasslabError):
    def __str__(self) -> str:
        return f"{self.args[0]} in {os.getcwd()} or {sys.prefix}"


def _run(job: CaptureJob, checks: Checks) -> Stop | None:
    pid = os.getpid()
    os._exit = lambda status: _exit_script(status) if os.getpid() == pid else real_exit(status)
    status = 0
    try:
        main, path = _enter(job.script)
        with open(path, "rb") as file:
            tree = ast.parse(file.read(), path)
        pasted_inductor.adapt(tree, main)
        code = compile(tree if job.live or is_machinery(path) else guarded(tree), path, "exec", dont_inherit=True)
        exec(code, main.__dict__)
        pasted_inductor.compile_unlaunched(main)
    except SystemExit as ending:
        status = ending.code if isinstance(ending.code, int) else int(ending.code is not None)
        if job.script.is_module and job.script.path == "pytest":
            return pytest_hook.stop_for(status, checks)
        return stop_of(ending, checks) if ending.code or checks.reaching(users_lines(ending)).made_up else None
    except (Error, EOFError) as error:
        if _innermost(error).startswith(os.path.dirname(release.__file__)) or isinstance(error, Error):
            raise
        return stop_of(error, checks)
    except BaseException as error:  # A process boundary: the script may raise anything.
        below_passlab, status = error.__traceback__ and error.__traceback__.tb_next, 1
        (traceback.print_exception if os.getpid() == pid else sys.excepthook)(type(error), error, below_passlab)
        return stop_of(error, checks)
    finally:
        if os.getpid() != pid:  # The script forked, and its child ran off the end.
            flush()
            os._exit(status)
    return None


def _innermost(error: BaseException) -> str:
    return traceback.extract_tb(error.__traceback__)[-1].filename
