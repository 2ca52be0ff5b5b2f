"""How a command tells its user that it is at work."""

from __future__ import annotations


class Progress:
    """Told how the work is going, from any thread. This one keeps quiet."""

    def say(self, text: str) -> None:
        """What is being done now. The next call replaces it."""

    def announce(self, text: str) -> None:
        """The start of a long wait, which even a log should show at once."""

    def count(self, planned: int = 0, done: int = 0) -> None:
        pass

    def close(self) -> None:
        pass
