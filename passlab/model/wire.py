"""Messages between the parent and its workers: length-prefixed JSON objects on a Unix socket."""

from __future__ import annotations

import json
import socket
import struct
from typing import Any

from passlab.model.codec import encode

Message = dict[str, Any]
_HEADER = struct.Struct("<Q")


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.set_inheritable(False)
        connection.setblocking(True)
        self.socket = connection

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
        """Raises EOFError once the other side has gone. A connection passed along is under "socket"."""
        try:
            start, descriptors, _, _ = socket.recv_fds(self.socket, _HEADER.size, 1)
            (size,) = _HEADER.unpack(start + self._read(_HEADER.size - len(start)))
            message: Message = json.loads(self._read(size))
        except ConnectionError:
            raise EOFError from None
        if descriptors:
            message["socket"] = socket.socket(fileno=descriptors[0])
        return message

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
