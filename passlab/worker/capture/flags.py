"""What all the processes of a script must know of each other, since marks do not travel between them."""

from __future__ import annotations

from pathlib import Path


class Flag:
    def __init__(self, name: str) -> None:
        self.name, self.path = name, Path()
        self._is_shared = False

    def share_in(self, folder: str) -> None:
        self.path, self._is_shared = Path(folder, self.name), True

    def set(self) -> None:
        if self._is_shared:
            self.path.touch()

    def __bool__(self) -> bool:
        return self._is_shared and self.path.exists()


SENT = Flag("sent")  # A made-up tensor has gone where another process may find it.
ESCAPED = Flag("escaped")  # A process has gone on with a made-up value.


def share_in(folder: str) -> None:
    for flag in (SENT, ESCAPED):
        flag.share_in(folder)
