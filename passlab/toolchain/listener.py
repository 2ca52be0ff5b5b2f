"""The parent's end of a meeting; see `model.meeting`."""

from __future__ import annotations

import contextlib
import socket
import struct
import threading
import uuid
from collections.abc import Callable

from passlab.model.meeting import address_in
from passlab.model.wire import Channel
from passlab.toolchain.lab import Lab

_CREDENTIALS = struct.Struct("3i")  # The process, its user and its group.


class Listener:
    """Within a `with` block, it calls `attend` in a thread of its own with each process that connects, and its id."""

    def __init__(self, lab: Lab, attend: Callable[[Channel, int], None]) -> None:
        self.folder = lab.scratch / f"meeting-{uuid.uuid4().hex[:8]}"
        self.attending: list[threading.Thread] = []
        self._scratch, self._attend = lab.scratch, attend
        self._socket = socket.socket(socket.AF_UNIX)
        self._accepting = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self) -> Listener:
        self.folder.mkdir()
        with address_in(str(self.folder)) as address:
            self._socket.bind(address)
        self._socket.listen(socket.SOMAXCONN)
        self._accepting.start()
        return self

    def __exit__(self, *error: object) -> None:
        """Those that have connected by now are still attended to."""
        with self._socket:
            self._socket.shutdown(socket.SHUT_RD)
            self._accepting.join()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._socket.accept()
                pid, _, _ = _CREDENTIALS.unpack(
                    connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
                )
                arguments = Channel(connection, self._scratch), pid
                self.attending.append(threading.Thread(target=self._attend, args=arguments, daemon=True))
                self.attending[-1].start()
