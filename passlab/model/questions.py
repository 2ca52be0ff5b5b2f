"""What `passlab check` leaves undecided, and why."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from passlab.model.capture import Gap, Stop
from passlab.model.cell import Release
from passlab.model.launch import Location, StandInUsed
from passlab.model.problems import CompileProblem, GridTooLarge, HostPointer, NoAllocator, Quoted
from passlab.model.target import Target


class Untracked(Enum):
    """A value that the analysis knows only by its bounds."""

    FLOAT = auto()
    WHILE_CONDITION = auto()
    LOOP_CARRIED = auto()
    LOOP_IRREGULAR = auto()
    LOOP_VARYING_STEPS = auto()
    REDUCTION = auto()
    LOOP_END = auto()
    RANDOM = auto()
    MASKED_LANE = auto()
    OTHER_POINTER = auto()


@dataclass(frozen=True)
class ResultOf:
    op: str


@dataclass(frozen=True)
class UnknownArgument:
    name: str


class Unread(Enum):
    WRITTEN_BY_A_KERNEL = auto()
    WRITTEN_AFTER_A_WRAP = auto()
    NOT_KEPT = auto()
    AS_ANOTHER_TYPE = auto()
    MADE_UP = auto()
    NEVER_WRITTEN = auto()
    OUTSIDE = auto()


@dataclass(frozen=True)
class TensorValues:
    tensor: str
    unread: Unread


Unknown = Untracked | ResultOf | UnknownArgument | TensorValues


class Unsearched(Enum):
    NOT_IN_FULL = auto()
    SOLVER_GAVE_UP = auto()
    POINT_NOT_CONFIRMED = auto()
    NEVER_CALLED = auto()
    OUT_OF_BUDGET = auto()
    LOOP_MAY_GO_ON = auto()


@dataclass(frozen=True)
class DependsOn:
    unknowns: tuple[Unknown, ...]


@dataclass(frozen=True)
class OpNotModelled:
    op: str


@dataclass(frozen=True)
class WrapMayBeMeant:
    location: Location | None
    expression: str


@dataclass(frozen=True)
class NotAccepted:
    release: Release
    problem: CompileProblem | None


@dataclass(frozen=True)
class LaunchesUnseen:
    arch: Target
    stop: Stop


@dataclass(frozen=True)
class LaunchesMissed:
    gap: Gap


@dataclass(frozen=True)
class CallsLeftOut:
    """The launch's budget ran out."""

    left_out: int
    calls: int


@dataclass(frozen=True)
class AfterStandIn:
    """The call may not be the one that a GPU would see."""

    used: StandInUsed
    would_break: bool = False  # With the values that passlab made up.


WhyOpen = (
    Unsearched
    | DependsOn
    | OpNotModelled
    | WrapMayBeMeant
    | NotAccepted
    | LaunchesUnseen
    | LaunchesMissed
    | CallsLeftOut
    | AfterStandIn
    | GridTooLarge
    | HostPointer
    | NoAllocator
    | Quoted
)


@dataclass(frozen=True)
class OpenQuestion:
    rule: str
    kernel: str | None
    location: Location | None
    expression: str
    why: WhyOpen


@dataclass(frozen=True)
class OptionPassedOn:
    """`--warps` or `--stages` also changed the kernel's parameter of that name, which the script did not see."""

    kernel: str
    name: str


@dataclass(frozen=True)
class HeadroomStop:
    size: int
    cause: str | None  # The error at that size, or None if it is past the largest that is tried.
    bisecting: bool = False
