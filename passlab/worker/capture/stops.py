"""Describes the exception that ended a script, or one of its threads, tests or children."""

from __future__ import annotations

import linecache
import sys
import traceback
import types
from collections.abc import Iterable

from passlab.model.capture import Frame, Stop
from passlab.model.launch import Location
from passlab.worker.capture.checks import Checks, users_lines
from passlab.worker.capture.frames import is_machinery

_FRAMES_SHOWN = 3


def stop_of(error: BaseException, checks: Checks) -> Stop:
    source = checks.reaching(users_lines(error))
    by_pytest = getattr(sys.modules.get("_pytest.outcomes"), "Failed", AssertionError)
    deliberate = isinstance(error, (AssertionError, SystemExit, by_pytest)) or _ends_in_raise(error)
    code = error.code if isinstance(error, SystemExit) else None
    stop = Stop(
        type(error).__name__,
        str(error).strip(),
        frames=users_frames(traceback.walk_tb(error.__traceback__)),
        exit_status=int(code) if isinstance(code, int) else None,
        deliberate=deliberate,
        by_check=bool(source) and deliberate,
        raised_from="".join(traceback.format_exception_only(error.__cause__)) if error.__cause__ else None,
    )
    if stop.location and stop.by_check:
        checks.note_check(stop.location, source, failed=True)
    return stop


def users_frames(walk: Iterable[tuple[types.FrameType, int]]) -> tuple[Frame, ...]:
    """The last few."""
    users = [(frame, line) for frame, line in walk if not is_machinery(frame.f_code.co_filename)]
    return tuple(_described(frame, line) for frame, line in users[-_FRAMES_SHOWN:])


def _described(frame: types.FrameType, line: int) -> Frame:
    file = frame.f_code.co_filename
    return Frame(Location(file, line), frame.f_code.co_name, linecache.getline(file, line).strip())


def _ends_in_raise(error: BaseException) -> bool:
    last = traceback.extract_tb(error.__traceback__)[-1:]
    return any(not is_machinery(each.filename) and "raise " in (each.line or "") for each in last)
