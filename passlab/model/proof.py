"""The records of `passlab layout prove`. Its journal stores them; see docs/formats.md."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from passlab.model.cell import Release
from passlab.model.signature import Signature, signature
from passlab.model.status import Status
from passlab.model.target import Target
from passlab.model.worded import Symptom

CASES = 1  # Goes up with any change that gives an old seed other cases.
# With the statuses other than `ok`, the fates of a case.
PROVED, TESTED, UNDECIDED = "proved", "tested", "undecided"


class LayoutOp(str, Enum):
    CONVERT = "convert_layout"
    STORE = "local_store"
    LOAD = "local_load"
    TRANS = "trans"
    RESHAPE = "reshape"
    REDUCE = "reduce"
    SCAN = "scan"
    GATHER = "gather"
    DOT = "dot"

    @property
    def only_moves(self) -> bool:
        """And to places that no data decides."""
        return self not in (LayoutOp.REDUCE, LayoutOp.SCAN, LayoutOp.GATHER, LayoutOp.DOT)


class Combine(str, Enum):
    SUM = "sum"
    MAX = "max"
    XOR = "xor"
    LATEST = "latest"  # The last that is not zero. It does not commute, so it shows the order of a scan.


@dataclass(frozen=True)
class LayoutCase:
    """One op on one tensor, for any release."""

    op: LayoutOp
    arch: Target
    warps: int
    element: str  # As the IR spells it.
    shape: tuple[int, ...]  # Of the source; for a dot, of the left operand.
    # As the newest release spells them, by role: source, shared, result and indices; for a dot also right and
    # right_shared. A result's layout that follows from the others is left out.
    layouts: dict[str, str]
    ctas: int = 1
    second_shape: tuple[int, ...] = ()  # Of a reshape's result, a gather's indices, or a dot's right operand.
    axis: int = 0
    order: tuple[int, ...] = ()  # Of a transpose.
    combine: Combine | None = None
    reverse: bool = False
    k_width: int = 0
    stores_apart: bool = False  # By `local_store`, and not by the `local_alloc` itself.


@dataclass(frozen=True)
class ProofPlan:
    """All that decides which cases are tried."""

    seed: int
    releases: tuple[Release, ...]
    archs: tuple[Target, ...]
    warps: tuple[int, ...] = ()
    ops: tuple[LayoutOp, ...] = ()
    generator: int = CASES


@dataclass(frozen=True)
class JudgedCase:
    number: int
    release: Release
    case: LayoutCase
    fate: str
    is_enumerated: bool = False
    guilty: str | None = None
    message: str | None = None  # What is wrong, or why it is undecided.
    symptom: Symptom | None = None

    @property
    def status(self) -> Status:
        return Status.OK if self.fate in (PROVED, TESTED, UNDECIDED) else Status(self.fate)

    @property
    def signature(self) -> Signature:
        return signature(self.status, self.guilty, self.symptom)


@dataclass(frozen=True)
class JudgedBatch:
    number: int
    cases: tuple[JudgedCase, ...]
    seconds: float = 0.0  # Of search in all runs, when this batch ended.


@dataclass(frozen=True)
class ExaminedCase:
    """What came of shrinking a failing case."""

    found: JudgedCase
    smallest: JudgedCase | None  # None where the failure did not come back.
    ingredients: tuple[str, ...] = ()  # Of the smallest.
    fails_on: tuple[str, ...] = ()
    folder: str | None = None  # None also where it turned out to be like one that has a report.
    picture: tuple[str, ...] = ()


@dataclass(frozen=True)
class ProofEnded:
    """The search has reached its limit, and triage its end."""


@dataclass(frozen=True)
class Proof:
    folder: str
    plan: ProofPlan
    seconds: float
    cases: tuple[JudgedCase, ...]
    examined: tuple[ExaminedCase, ...]
    like: dict[int, str]  # For the number of a failing case, the folder of the report that it is taken for.
    small_families: int  # The cases that they have in all.
    resumed: int = 0  # Cases that earlier runs judged.
    interrupted: bool = False

    @property
    def exit_status(self) -> int:
        if any(each.status.is_bug for each in self.cases):
            return 1
        return 0 if not self.interrupted and any(each.fate in (PROVED, TESTED) for each in self.cases) else 2
