"""A process's connection to `passlab exec`."""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from passlab.model.files import Blobs
from passlab.model.meeting import connect
from passlab.model.messages import Message
from passlab.model.wire import Channel


class Link:
    """It connects when first used, and again in a fork."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._channel: Channel | None = None
        self._lock = threading.RLock()

    def tell(self, message: Message) -> None:
        with self._lock:
            self._channel = self._channel or connect(self._folder)
            self._channel.send(message)

    def ask(self, question: Message) -> Message:
        with self._lock:
            try:
                self.tell(question)
                assert self._channel
                return self._channel.receive()
            except BaseException:  # As by a test's time limit. The answer must not pass for that of the next question.
                self._channel = None
                raise

    @contextlib.contextmanager
    def blobs(self) -> Iterator[Blobs]:
        """For one call."""
        with self._lock:
            blobs = Blobs(Path(self._folder, f"blobs-{os.getpid()}"))
            try:
                yield blobs
            finally:
                shutil.rmtree(blobs.folder, ignore_errors=True)
