"""How a child of the script ends. Its kernels are live objects, so it leaves a fork of itself to compile them."""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from passlab.model.capture import Capture
from passlab.model.messages import HandedOver
from passlab.model.wire import Channel
from passlab.worker.server import flush, real_exit, serve


class Handover:
    """It takes place once, however the process ends, but for a signal other than SIGTERM."""

    def __init__(self, channel: Channel, talking: threading.Lock, captured: Callable[[], Capture]) -> None:
        self._channel, self._talking, self._captured = channel, talking, captured
        self._pid: int | None = os.getpid()
        self._is_terminated = False

    def arrange(self) -> None:
        def exit_at_once(status: int) -> NoReturn:
            self._hand_over()
            real_exit(status)

        atexit.register(self._hand_over)
        os._exit = exit_at_once
        if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, self._terminate)

    def end_if_terminated(self) -> None:
        """For the end of each conversation, during which the signal has to wait."""
        if self._is_terminated:
            os.kill(os.getpid(), signal.SIGTERM)

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        if os.getpid() == self._pid and self._talking.locked():
            self._is_terminated = True
            return
        self._hand_over()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGTERM)

    def _hand_over(self) -> None:
        if os.getpid() != self._pid:
            return
        self._pid = None
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        self._talking.acquire()  # For good: a daemon thread may still be launching.
        capture = self._captured()
        flush()
        keeper = os.fork() if capture.launches else None
        if keeper == 0:
            self._keep()
        with contextlib.suppress(OSError):  # The parent may be done with the script.
            self._channel.send(HandedOver(keeper or 0, capture))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])

    def _keep(self) -> NoReturn:
        """The script waits for the child's pipes to close, and may signal its whole group."""
        try:
            os.setpgid(0, 0)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            nothing = os.open(os.devnull, os.O_RDWR)
            for descriptor in {int(name) for name in os.listdir("/proc/self/fd")} - {self._channel.socket.fileno()}:
                os.dup2(nothing, descriptor)  # Not closed, or its number would be reused under its Python object.
            serve(self._channel)
        finally:
            real_exit(0)
