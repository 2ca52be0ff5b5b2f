"""The time that a script may take. What passlab spends on answering any of its processes does not count."""

from __future__ import annotations

import contextlib
import math
import threading
import time
from collections.abc import Iterator


class ScriptClock:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._lock = seconds, threading.Lock()
        self._stops, self._stopped_at = 0, 0.0
        self.restart()

    def restart(self) -> None:
        self._deadline = time.monotonic() + self._seconds

    def deadline(self) -> float:
        with self._lock:
            return math.inf if self._stops else self._deadline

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
