"""Hands a command line and its streams to the server. It runs by path, and imports little, so as to start at once."""

import marshal
import os
import socket
import sys

RUN_IT_YOURSELF = 255


def main(folder: str, *command: str) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}/socket")  # The plain path may be too long.
        socket.send_fds(connection, [b"."], [0, 1, 2])
        connection.sendall(marshal.dumps((list(command), os.getcwd(), dict(os.environ))))
        connection.shutdown(socket.SHUT_WR)
        return (connection.recv(1) or b"\2")[0]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
