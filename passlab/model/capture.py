"""What one run of a script came to."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlab.model.launch import Launch, Location


@dataclass(frozen=True)
class Stop:
    """Why a script ended early."""

    message: str
    location: Location | None
    deliberate: bool = False  # By `assert`, `raise` or `exit`.
    by_check: bool = False  # And it had read an output that was never computed.


@dataclass(frozen=True)
class KeyProblem:
    kernel: str
    location: Location
    name: str  # In an autotuner's key.
    case: str  # unknown, inner or late; see `checks.autotune`.


@dataclass(frozen=True)
class Capture:
    launches: tuple[Launch, ...]
    stop: Stop | None = None
    # The script's checks of kernel outputs: "file:line" to the origins of the values that each one read.
    # Under "" is all that it read.
    checks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    failed_checks: tuple[str, ...] = ()  # Those that fail on outputs which the reference computed.
    key_problems: tuple[KeyProblem, ...] = ()
    not_reached: tuple[str, ...] = ()
