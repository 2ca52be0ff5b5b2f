"""What a worker prints. Of a flood, the middle is left out."""

from __future__ import annotations

import contextlib
import os
import select
import threading
from pathlib import Path

_END_BYTES = 1 << 18
_PIPE_BYTES = 1 << 20  # The most that a pipe holds.


def _joined(head: bytes, left_out: int, tail: bytes) -> str:
    gap = b"\n[... %d bytes ...]\n" % left_out if left_out > 0 else b""
    return (head + gap + tail).decode(errors="replace")


class PipeLog:
    """A named pipe, of which only the two ends are kept, in memory. So endless output takes no room."""

    def __init__(self, path: Path) -> None:
        self.path = path
        os.mkfifo(path, 0o600)
        self._pipe = os.open(path, os.O_RDWR | os.O_NONBLOCK)  # With a writer of its own, it never ends by itself.
        self._head, self._tail, self._size = bytearray(), bytearray(), 0
        self._lock, self._closed = threading.Lock(), False
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        poller = select.poll()
        poller.register(self._pipe, select.POLLIN)
        while poller.poll():
            with self._lock:
                if self._closed:
                    os.close(self._pipe)
                    return
                self._read()

    def _read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            data = os.read(self._pipe, _PIPE_BYTES)
            room = _END_BYTES - len(self._head)
            self._size += len(data)
            self._head += data[:room]
            self._tail += data[room:]
            del self._tail[:-_END_BYTES]

    def text(self, start: int = 0) -> str:
        """All that was written before this call. A pipe has no size, so its writer can only name a `start` of 0."""
        with self._lock:
            if not self._closed:
                self._read()
            return _joined(bytes(self._head), self._size - len(self._head) - len(self._tail), bytes(self._tail))

    def close(self) -> None:
        with self._lock, contextlib.suppress(BlockingIOError):
            if not self._closed:
                self._read()
                self._closed = True
                os.write(self._pipe, b"\0")  # Wakes the thread, which closes the pipe.
        self.path.unlink(missing_ok=True)


class FileLog:
    """For the compiler's standard error, whose size tells where each step's messages begin."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()

    def text(self, start: int = 0) -> str:
        try:
            with self.path.open("rb") as file:
                left_out = os.fstat(file.fileno()).st_size - start - 2 * _END_BYTES
                file.seek(start)
                head = file.read(_END_BYTES)
                file.seek(max(left_out, 0), os.SEEK_CUR)
                return _joined(head, left_out, file.read(_END_BYTES))
        except FileNotFoundError:
            return ""

    def close(self) -> None:
        self.path.unlink(missing_ok=True)


class Logs:
    """A worker writes its standard error to `path`, and its standard output beside that."""

    def __init__(self, path: Path, compiles: bool = False) -> None:
        self.path = path
        self.stderr = FileLog(path) if compiles else PipeLog(path)
        self.stdout = PipeLog(Path(f"{path}.out"))

    def close(self) -> None:
        self.stdout.close()
        self.stderr.close()
