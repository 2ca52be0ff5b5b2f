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

from passlab.model.errors import Cancelled, DiskFull, InternalError, NotBound, PasslabError
from passlab.model.jobs import CompileJob
from passlab.model.messages import Fork, Forked, Message, Reap, Reaped, ScratchIsFull, Task, TaskFailed
from passlab.model.processes import has_ended
from passlab.model.transcript import Printed
from passlab.model.wire import Channel, expect
from passlab.toolchain.logs import Logs

T = TypeVar("T")
Deadline = float | Callable[[], float]  # A reading of `time.monotonic`, or what gives one that may move.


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
        logs: Logs,
        reap: Callable[[], int],
        closing: threading.Event,
    ) -> None:
        self.channel, self.pid, self.logs = channel, pid, logs
        self._reap, self._closing = reap, closing
        self._status: int | None = None
        self._lock = threading.Lock()
        self._children = 0

    def __enter__(self) -> Process:
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(Cancelled), contextlib.closing(self):
            self.end()

    def close(self) -> None:
        """Lets go of it. If it still runs, it ends with the lab."""
        self.channel.close()
        self.logs.close()

    def send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # If it has died, the next `receive` says how.
            self.channel.send(message)

    def signal(self, number: int) -> None:
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def receive(self, deadline: Deadline | None = None) -> Message:
        try:
            self._wait(deadline)
            message = self.channel.receive()
        except (EOFError, OSError, ValueError):
            raise Ended(_describe(self.end())) from None
        if isinstance(message, ScratchIsFull):
            raise DiskFull(f"cannot write to {self.channel.scratch.parent} (TMPDIR names another folder)")
        if isinstance(message, TaskFailed):
            raise (InternalError if message.internal else NotBound if message.not_bound else PasslabError)(
                message.message
            )
        return message

    def _wait(self, deadline: Deadline | None) -> None:
        poller = select.poll()
        poller.register(self.channel.socket, select.POLLIN)
        while not poller.poll(100):
            if self._closing.is_set():
                raise Cancelled
            if has_ended(self.pid) and not poller.poll(0):  # A child of the script may hold the socket open.
                raise EOFError
            if deadline is not None and time.monotonic() > (deadline() if callable(deadline) else deadline):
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

    def fork(self, task: Task, will_compile: bool = False) -> Process:
        """`will_compile` is for one that is sent jobs to compile later."""
        with self._lock:
            self._children += 1
            path = Path(f"{self.logs.path}.{self._children}")
        logs = Logs(path, will_compile or isinstance(task, CompileJob))
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_error:
            on_error.callback(logs.close)
            on_error.enter_context(ours)
            pid = self.request(Fork(task, str(path)), Forked, theirs).pid
            on_error.pop_all()

        def reap() -> int:
            return self.request(Reap(pid), Reaped).status

        return Process(Channel(ours, self.channel.scratch), pid, logs, reap, self._closing)

    def end(self) -> int:
        """Kills the process and what it started, if they still run, and returns how it ended."""
        if self._closing.is_set():
            raise Cancelled
        if self._status is None:
            self._status = self._reap()
        return self._status

    def log(self, start: int = 0) -> str:
        """What it wrote to standard error."""
        return self.logs.stderr.text(start)

    def printed(self) -> Printed:
        return Printed(self.logs.stdout.text(), self.log())

    def last_words(self) -> str:
        return (self.log().strip().splitlines() or [""])[-1][:300]


def _describe(status: int) -> str:
    return signal.Signals(-status).name if status < 0 else f"exit {status}"
