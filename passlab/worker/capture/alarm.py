"""Interrupts a script whose time is up, so that its launches so far are not lost with it. Servers never end."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from types import FrameType

from passlab.model.capture import Stop
from passlab.model.processes import TIME_IS_UP
from passlab.worker.capture.stops import users_frames

_SECONDS_TO_UNWIND = 2


class _OutOfTime(KeyboardInterrupt):
    """Few programs catch that and go on."""


class Alarm:
    def __init__(self, talking: threading.Lock) -> None:
        self.stop: Stop | None = None  # The parent knows after how many seconds.
        self._talking, self._pid, self._raised_at = talking, os.getpid(), 0.0

    @contextlib.contextmanager
    def armed(self) -> Iterator[None]:
        """The parent repeats its signal, so one that comes during a conversation can be dropped."""
        signal.signal(TIME_IS_UP, self._ring)
        with contextlib.suppress(_OutOfTime):
            try:
                yield
            finally:
                signal.signal(TIME_IS_UP, signal.SIG_DFL)

    def _ring(self, number: int, frame: FrameType | None) -> None:
        if (
            os.getpid() != self._pid
            or self._talking.locked()
            or time.monotonic() < self._raised_at + _SECONDS_TO_UNWIND
        ):
            return
        frames = users_frames(reversed(list(traceback.walk_stack(frame))))
        self.stop, self._raised_at = self.stop or Stop("", "", frames, timed_out_after=0), time.monotonic()
        raise _OutOfTime
