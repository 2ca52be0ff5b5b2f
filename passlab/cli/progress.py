"""Progress on standard error: a live line on a terminal, and an occasional plain one in a log."""

from __future__ import annotations

import sys
import threading
import time

from passlab.report.words import printable
from passlab.toolchain.progress import Progress

_QUIET_SECONDS = 10  # Between two lines in a log.


class _Logged(Progress):
    def __init__(self) -> None:
        self.planned = self.done = 0
        self.text = ""
        self.lock = threading.Lock()
        self.last_line = time.monotonic()

    def say(self, text: str) -> None:
        with self.lock:
            self.text = printable(text)
            self.show()

    def announce(self, text: str) -> None:
        with self.lock:
            self.text = printable(text)
            self.show(now=True)

    def count(self, planned: int = 0, done: int = 0) -> None:
        with self.lock:
            self.planned, self.done = self.planned + planned, self.done + done
            self.show()

    def line(self) -> str:
        return f"[{self.done}/{self.planned}] {self.text}" if self.planned else self.text

    def show(self, now: bool = False) -> None:
        if now or time.monotonic() - self.last_line > _QUIET_SECONDS:
            self.last_line = time.monotonic()
            print(self.line(), file=sys.stderr, flush=True)


class _Live(_Logged):
    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner

        super().__init__()
        self.spinner = Spinner("dots")
        self.live = Live(self.spinner, console=Console(stderr=True), transient=True, redirect_stdout=False)
        self.live.start()

    def show(self, now: bool = False) -> None:
        from rich.text import Text

        self.spinner.update(text=Text(self.line(), no_wrap=True, overflow="ellipsis"))

    def close(self) -> None:
        self.live.stop()


def open_progress() -> Progress:
    return _Live() if sys.stderr.isatty() else _Logged()
