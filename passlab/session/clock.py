"""The time that a script may take. What passlab spends on answering any of its processes does not count."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator

_SECONDS_OF_GRACE = 5


class ScriptClock:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._lock = seconds, threading.Lock()
        self._stops, self._stopped_at = 0, 0.0
        self.restart()

    def restart(self, warn: Callable[[], None] | None = None) -> None:
        """Once the time is up, `warn` is called again and again for a few seconds more."""
        self._deadline, self._warn = time.monotonic() + self._seconds, warn

    def deadline(self) -> float:
        with self._lock:
            deadline = math.inf if self._stops else self._deadline
        if self._warn and time.monotonic() > deadline:
            self._warn()
        return deadline + _SECONDS_OF_GRACE if self._warn else deadline

    def allow(self, seconds: float) -> None:
        with self._lock:
            self._deadline += seconds

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        with self._lock:
            self._stopped_at = self._stopped_at if self._stops else time.monotonic()
            self._stops += 1
        try:
            yield
        finally:
            with self._lock:
                self._stops -= 1
                self._deadline += 0 if self._stops else time.monotonic() - self._stopped_at
