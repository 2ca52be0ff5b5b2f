"""The connection between the parent and a worker: length-prefixed JSON on a Unix socket.

Anything large is not sent, but named: both ends share a scratch folder, with the blobs in it.
"""

from __future__ import annotations

import json
import socket
import struct
from pathlib import Path
from typing import TypeVar

from passlab.model.codec import decode, encode
from passlab.model.errors import InternalError
from passlab.model.files import Blobs
from passlab.model.messages import Message

T = TypeVar("T")
_HEADER = struct.Struct("<Q")


class Channel:
    def __init__(self, connection: socket.socket, scratch: Path) -> None:
        connection.set_inheritable(False)
        connection.setblocking(True)
        self.socket, self.scratch, self.blobs = connection, scratch, Blobs.in_scratch(scratch)
        self._passed: list[int] = []

    def send(self, message: Message, passing: socket.socket | None = None) -> None:
        """`passing` hands the receiver one end of another connection."""
        body = json.dumps(encode(message)).encode()
        header = _HEADER.pack(len(body))
        if passing is None:
            self.socket.sendall(header + body)
        else:
            socket.send_fds(self.socket, [header], [passing.fileno()])
            self.socket.sendall(body)

    def receive(self) -> Message:
        """Raises EOFError once the other side has gone."""
        try:
            start, self._passed, _, _ = socket.recv_fds(self.socket, _HEADER.size, 1)
            (size,) = _HEADER.unpack(start + self._read(_HEADER.size - len(start)))
            data = json.loads(self._read(size))
        except ConnectionError:
            raise EOFError from None
        try:
            return decode(Message, data)
        except ValueError as error:
            raise InternalError(f"a message from another process does not fit its type: {error}") from None

    def take_passed(self) -> Channel:
        """The connection that came with the last message."""
        return Channel(socket.socket(fileno=self._passed.pop()), self.scratch)

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            piece = self.socket.recv(size - len(data))
            if not piece:
                raise EOFError
            data += piece
        return bytes(data)

    def close(self) -> None:
        self.socket.close()


def expect(kind: type[T], message: Message) -> T:
    if not isinstance(message, kind):
        raise InternalError(f"{type(message).__name__} came from another process in place of {kind.__name__}")
    return message
