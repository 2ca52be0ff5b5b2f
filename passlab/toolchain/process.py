"""The parent's end of one worker process."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from passlab.model.errors import Cancelled, InternalError, PasslabError
from passlab.model.messages import Fork, Forked, Message, Reap, Reaped, Task, TaskFailed
from passlab.model.processes import has_ended
from passlab.model.transcript import Printed
from passlab.model.wire import Channel, expect

T = TypeVar("T")
_LOG_LIMIT = 1 << 18


class Ended(Exception):
    """The worker died, or ran out of time and was killed. `how` is a signal's name, `exit N` or `timeout`."""

    def __init__(self, how: str) -> None:
        super().__init__(how)
        self.how = how


class Process:
    def __init__(
        self,
        channel: Channel,
        pid: int,
        log: Path,
        reap: Callable[[], int],
        closing: threading.Event,
    ) -> None:
        self.channel, self.pid, self.log_path = channel, pid, log
        self._reap, self._closing = reap, closing
        self._status: int | None = None
        self._lock = threading.Lock()
        self._children = 0

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(Cancelled):
            self.end()
        self.channel.close()
        for path in (self.log_path, Path(f"{self.log_path}.out")):
            path.unlink(missing_ok=True)

    def send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # If it has died, the next `receive` says how.
            self.channel.send(message)

    def receive(self, deadline: float | None = None) -> Message:
        """`deadline` is a reading of `time.monotonic`."""
        try:
            self._wait(deadline)
            message = self.channel.receive()
        except (EOFError, OSError, ValueError):
            raise Ended(_describe(self.end())) from None
        if isinstance(message, TaskFailed):
            raise (InternalError if message.internal else PasslabError)(message.message)
        return message

    def _wait(self, deadline: float | None) -> None:
        poller = select.poll()
        poller.register(self.channel.socket, select.POLLIN)
        while not poller.poll(100):
            if self._closing.is_set():
                raise Cancelled
            if has_ended(self.pid) and not poller.poll(0):  # A child of the script may hold the socket open.
                raise EOFError
            if deadline is not None and time.monotonic() > deadline:
                self.end()
                raise Ended("timeout")

    def request(self, message: Message, reply: type[T], passing: socket.socket | None = None) -> T:
        """For a process that is serving. Its death is never a verdict."""
        with self._lock:
            try:
                with contextlib.suppress(OSError):
                    self.channel.send(message, passing)
                return expect(reply, self.receive())
            except Ended as ended:
                raise PasslabError(f"a worker process ended unexpectedly ({ended.how}) {self.last_words()}") from None

    def fork(self, task: Task) -> Process:
        with self._lock:
            self._children += 1
            log = self.log_path.with_name(f"{self.log_path.name}.{self._children}")
        ours, theirs = socket.socketpair()
        with theirs:
            pid = self.request(Fork(task, str(log)), Forked, theirs).pid

        def reap() -> int:
            return self.request(Reap(pid), Reaped).status

        return Process(Channel(ours, self.channel.scratch), pid, log, reap, self._closing)

    def end(self) -> int:
        """Kills the process and what it started, if they still run, and returns how it ended."""
        if self._closing.is_set():
            raise Cancelled
        if self._status is None:
            self._status = self._reap()
        return self._status

    def log(self, start: int = 0) -> str:
        """What it wrote to standard error."""
        return _two_ends(self.log_path, start)

    def printed(self) -> Printed:
        return Printed(_two_ends(Path(f"{self.log_path}.out")), self.log())

    def last_words(self) -> str:
        return (self.log().strip().splitlines() or [""])[-1][:300]


def _describe(status: int) -> str:
    return signal.Signals(-status).name if status < 0 else f"exit {status}"


def _two_ends(path: Path, start: int = 0) -> str:
    """Of a flood, the middle is left out."""
    try:
        with path.open("rb") as file:
            left_out = os.fstat(file.fileno()).st_size - start - 2 * _LOG_LIMIT
            file.seek(start)
            data = file.read(_LOG_LIMIT)
            if left_out > 0:
                file.seek(left_out, os.SEEK_CUR)
                data += b"\n[... %d bytes ...]\n" % left_out
            data += file.read(_LOG_LIMIT)
    except FileNotFoundError:
        return ""
    return data.decode(errors="replace")
