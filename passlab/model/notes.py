"""What a command has to say beside its results."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from passlab.model.capture import CaptureNote, Stop
from passlab.model.cell import Cell
from passlab.model.obstacles import Obstacle
from passlab.model.target import Target
from passlab.model.worded import Worded

# Of releases.


@dataclass(frozen=True)
class NoWheel:
    version: str


@dataclass(frozen=True)
class NotFetched:
    version: str
    cause: str


# Of the script.


class ScriptChecks(Enum):
    NOT_COMPUTED = auto()
    NO_CUDA_TORCH = auto()


class CheckOutcome(Enum):
    PASS = auto()
    PASS_WITH_FIRST_CONFIGS = auto()  # They saw one config of each autotuner.
    FAILS = auto()
    FAILS_UNDECIDED = auto()  # Rounding may be the cause.
    COMPARISON_IS_FALSE = auto()
    PASSES_ON_UNWRITTEN = auto()


@dataclass(frozen=True)
class ChecksOnReference:
    """What came of the script's checks, given the reference's results."""

    outcome: CheckOutcome
    place: str | None  # "file:line", unless all pass.
    sessions: tuple[Cell, ...] = ()  # Each with no launch. None are named where it holds for all.


@dataclass(frozen=True)
class NoUsableGpu:
    cause: str


@dataclass(frozen=True)
class PartialCapture:
    stop: Stop
    sessions: tuple[Cell, ...]  # Each with no launch.


@dataclass(frozen=True)
class LiveRunCutShort:
    cause: Stop | Obstacle


@dataclass(frozen=True)
class KeyBreaksOnOldReleases:
    kernels: tuple[str, ...]


@dataclass(frozen=True)
class ConfigNotChecked:
    kernel: str
    config: str
    arch: Target


@dataclass(frozen=True)
class NotLinked:
    releases: tuple[str, ...]


@dataclass(frozen=True)
class NeverConfirmed:
    """Results were judged for architectures of which passlab has met no card."""

    archs: tuple[Target, ...]


# Of a bundle.


@dataclass(frozen=True)
class BundleWritten:
    path: str


@dataclass(frozen=True)
class NothingToBundle:
    """No cell has a binary."""


@dataclass(frozen=True)
class CallsNotBundled:
    kernel: str
    most_bytes: int


# Of a reduction.


class Shortfall(Enum):
    SCRIPT_FAILS_OTHERWISE = auto()
    IR_DOES_NOT_FAIL = auto()
    IR_FAILS_ONLY_IN_MEMORY = auto()
    IR_CANNOT_BE_RUN = auto()
    WRITTEN_FOR_EACH_RELEASE = auto()
    ASSERTS_ITS_COPIES = auto()
    FAILS_ON_OTHER_VALUES = auto()
    SAME_TTGIR_FOR_ALL = auto()


@dataclass(frozen=True)
class CannotWriteScript:
    error: str


@dataclass(frozen=True)
class ShortTimeLimit:
    """Only the case before reduction was given the full limit."""

    full_seconds: float


@dataclass(frozen=True)
class NotReduced:
    internal_error: str | None  # None where a GPU is what was missing.


Note = (
    CaptureNote
    | NoWheel
    | NotFetched
    | ScriptChecks
    | ChecksOnReference
    | NoUsableGpu
    | PartialCapture
    | LiveRunCutShort
    | KeyBreaksOnOldReleases
    | ConfigNotChecked
    | NotLinked
    | NeverConfirmed
    | BundleWritten
    | NothingToBundle
    | CallsNotBundled
    | Shortfall
    | CannotWriteScript
    | ShortTimeLimit
    | NotReduced
    | Worded
)
