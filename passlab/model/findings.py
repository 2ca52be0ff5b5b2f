"""What `passlab check` finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from passlab.model.capture import Frame
from passlab.model.launch import Location

FIRST_MARK = 10_000  # In IR made for checking, column FIRST_MARK + n stands for the nth expression.


@dataclass(frozen=True)
class Expression:
    text: str
    parts: tuple[str, ...] = ()  # Of a binary operation: the left operand, the sign, the right operand.


@dataclass(frozen=True)
class Spot:
    """A memory access in the source."""

    kernel: str
    location: Location | None
    expression: str
    kind: str
    argument: str


@dataclass(frozen=True)
class Finding:
    rule: str
    kernel: str
    location: Location | None
    expression: str
    message: str
    cure: str
    witness: dict[str, Any]
    accesses: tuple[Spot, ...] = ()  # Those that it corrupts.


@dataclass(frozen=True)
class Undecided:
    rule: str
    kernel: str | None
    location: Location | None
    expression: str
    reason: str


@dataclass(frozen=True)
class Headroom:
    last_safe: int | None  # None if the first value tried overflows.
    first_overflow: int | None  # None if none does, up to `last_safe`.
    why_stopped: str | None = None


@dataclass(frozen=True)
class CheckReport:
    findings: tuple[Finding, ...] = ()
    undecided: tuple[Undecided, ...] = ()
    accesses: dict[str, int] = field(default_factory=dict)  # How many are safe, are undecided, or overflow.
    kernels: tuple[str, ...] = ()  # Those that were analysed.
    not_reached: tuple[str, ...] = ()
    silenced: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    partial: bool = False
    headroom: Headroom | None = None
    frames: tuple[Frame, ...] = ()  # The last of the error that stopped the script.

    @property
    def exit_status(self) -> int:
        return 1 if self.findings else 0 if self.kernels else 2
