"""What `passlab check` finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from passlab.model.capture import Frame
from passlab.model.launch import Location

FIRST_MARK = 10_000  # In IR made for checking, column FIRST_MARK + n stands for the nth expression.
UNSIGNED_MARK = "passlab.unsigned"  # In that IR, an attribute of each op whose result has an unsigned type,
OPTIONS_MARK = "passlab.reads_options"  # and of the module, if the kernel reads num_warps or num_stages.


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
    broke: bool = False  # It stopped at a size that could not be checked.
    undecided_at: int | None = None  # The least size with no finding at which not all was proved.
    other_findings_at: int | None = None  # The first size tried with no overflow, but a finding of another rule.

    @property
    def is_settled(self) -> bool:
        return not self.broke and self.undecided_at is None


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
    strict: bool = False

    @property
    def left_undone(self) -> bool:
        return self.partial or bool(self.undecided) or bool(self.headroom and not self.headroom.is_settled)

    @property
    def exit_status(self) -> int:
        if self.findings:
            return 1
        return 2 if not self.kernels or (self.strict and self.left_undone) else 0
