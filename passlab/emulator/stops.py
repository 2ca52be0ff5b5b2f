"""The ways in which a run ends early."""

from __future__ import annotations

from passlab.model.emulation import CannotEmulate, MachineFault, NotModelled


class Faulted(Exception):
    """The kernel did what a GPU does not allow."""

    def __init__(self, fault: MachineFault) -> None:
        super().__init__(fault)
        self.fault = fault


class GaveUp(Exception):
    """The emulator cannot go on, which says nothing about the kernel."""

    def __init__(self, obstacle: NotModelled | CannotEmulate) -> None:
        super().__init__(obstacle)
        self.obstacle = obstacle


class Unmodelled(Exception):
    """Raised for the current instruction, whose name the scheduler adds. Its text, if any, says in what respect."""


class MustWatch(Exception):
    """A buffer is written that was read before, when its readers were not noted. The run starts again."""

    def __init__(self, buffer: int) -> None:
        super().__init__(buffer)
        self.buffer = buffer
