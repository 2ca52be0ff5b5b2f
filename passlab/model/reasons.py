"""How a cell's results were judged, or why they were not: the kinds of a result's `reason`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from passlab.model.difference import Tolerance
from passlab.model.doubts import Doubt
from passlab.model.emulation import Hazard, MachineFault
from passlab.model.launch import StandInUsed
from passlab.model.obstacles import Fault, Obstacle
from passlab.model.status import Depth
from passlab.model.worded import Worded


class Unjudged(Enum):
    NOT_ASKED = auto()
    COPIES_NOT_CHECKED = auto()
    UNSETTLED = auto()
    NO_GPU = auto()
    IR_NOT_READ_BACK = auto()
    NEVER_CALLED = auto()
    OVERRIDDEN = auto()  # The script replaces a stage's output, so its source no longer says what is right.
    FOUND_WITHOUT_RUNNING = auto()
    UNSTEADY = auto()
    NO_OTHER_BINARY = auto()
    ORDER_DEPENDENT = auto()
    NOTHING_CHECKS = auto()
    IN_A_FAILED_RUN = auto()  # The script's check failed, and another launch is the likelier cause.


class Judged(Enum):
    FAULTED = auto()
    WRONG_ON_DEVICE = auto()
    CHECK_FAILED = auto()
    CHECK_PASSED = auto()
    BY_ANOTHER_FRONT_END = auto()
    STRAYS_BY_THE_FRONT_END = auto()
    STRAYS_AFTER_PASSES = auto()
    ON_EMULATOR = auto()


@dataclass(frozen=True)
class ReferenceUndecided:
    doubt: Doubt
    kernel_is_wrong: bool
    was_emulated: bool = False  # On the whole grid of every call, with no fault or hazard.


@dataclass(frozen=True)
class UndecidedAfterPasses:
    doubt: Doubt


@dataclass(frozen=True)
class PassesAgree:
    tolerance: Tolerance
    varied: bool = False  # Its data was weak, so it was judged on varied data too.


class Uncomputed(Enum):
    BY_A_KERNEL = auto()
    TOO_COSTLY = auto()
    NEVER_WRITTEN = auto()


@dataclass(frozen=True)
class MadeUpInput:
    argument: str
    source: Uncomputed


@dataclass(frozen=True)
class AgreesOnPoorInputs:
    """No fault showed, on inputs that are not the script's own or could hide one."""

    why: MadeUpInput | StandInUsed | Doubt
    through: Depth
    differs_when_varied: bool = False  # Those inputs are not the script's, so it can be neither reduced nor reported.


@dataclass(frozen=True)
class UndecidedOnMadeUpInputs:
    """The reference has no answer, and the cause may be what passlab gave it."""

    why: MadeUpInput | StandInUsed
    doubt: Doubt


@dataclass(frozen=True)
class PassesDisagree:
    tolerance: Tolerance


@dataclass(frozen=True)
class NotRun:
    obstacle: Obstacle


@dataclass(frozen=True)
class RunAgrees:
    """With the reference."""

    tolerance: Tolerance
    check_passes: bool = False
    varied: bool = False


@dataclass(frozen=True)
class OnlyCheckPasses:
    """Of a launch with several calls, which the script may not all have checked."""

    unjudged: int
    calls: int


@dataclass(frozen=True)
class BinariesAgree:
    tolerance: float
    others: int
    check_passes: bool = False


@dataclass(frozen=True)
class FaultsOnlyApart:
    """It ran in the script, and faulted when it was replayed."""

    fault: Fault


@dataclass(frozen=True)
class UncomputedInputs:
    fault: Fault | None  # None where cells differed instead, or there is a hazard.
    hazard: Hazard | None = None


@dataclass(frozen=True)
class PtxAgrees:
    """With the reference, on the emulator."""

    tolerance: Tolerance
    varied: bool
    harmless_conflicts: int


PtxDoubt = Obstacle | Doubt | Hazard | MachineFault | UncomputedInputs


@dataclass(frozen=True)
class PtxUndecided:
    """The emulator could not decide, so what was found before it stands."""

    earlier: PassesAgree | ReferenceUndecided | UndecidedAfterPasses
    why: PtxDoubt


@dataclass(frozen=True)
class FewIntegersDiffer:
    argument: str


Reason = (
    Unjudged
    | Judged
    | ReferenceUndecided
    | UndecidedAfterPasses
    | PassesAgree
    | PassesDisagree
    | AgreesOnPoorInputs
    | UndecidedOnMadeUpInputs
    | NotRun
    | RunAgrees
    | OnlyCheckPasses
    | BinariesAgree
    | FaultsOnlyApart
    | UncomputedInputs
    | FewIntegersDiffer
    | PtxAgrees
    | PtxUndecided
    | Worded
)


def script_check_passes(reason: Reason) -> bool:
    is_the_check = reason is Judged.CHECK_PASSED or isinstance(reason, OnlyCheckPasses)
    return is_the_check or (isinstance(reason, (RunAgrees, BinariesAgree)) and reason.check_passes)
