"""What went wrong with a cell: the kinds of a result's `message`."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from passlab.model.capture import Stop
from passlab.model.cell import Cell, Release
from passlab.model.compiled import Alternative
from passlab.model.defects import KnownDefect
from passlab.model.difference import Mismatch
from passlab.model.doubts import Doubt, FalseTensorHint, Licence, OutOfBounds
from passlab.model.emulation import Hazard, Owner
from passlab.model.launch import Location
from passlab.model.obstacles import Fault
from passlab.model.target import Target
from passlab.model.violations import StaleArgument
from passlab.model.worded import Worded

# It was not compiled.


class NoLaunch(Enum):
    IN_SCRIPT = auto()  # It ran to its end, and launched nothing.
    LIKE_THIS_ONE = auto()
    NO_KERNEL = auto()


@dataclass(frozen=True)
class ScriptStopped:
    stop: Stop


@dataclass(frozen=True)
class CannotTry:
    error: str


@dataclass(frozen=True)
class UnknownArch:
    arch: Target


@dataclass(frozen=True)
class IrIsForArch:
    arch: Target


@dataclass(frozen=True)
class FailsOffTarget:
    """The front end and the first passes fit TTIR to its target, so on another a failure may be no bug."""

    made_for: Target | None  # None if nothing records it.
    said: str = ""


@dataclass(frozen=True)
class IrIsForWarps:
    num_warps: int


@dataclass(frozen=True)
class NoSuchPass:
    name: str


@dataclass(frozen=True)
class NoSuchStage:
    stage: str


@dataclass(frozen=True)
class NotNvidia:
    arch: Target


# It compiles, and a GPU would not launch it.


@dataclass(frozen=True)
class GridTooLarge:
    axis: int
    blocks: int
    limit: int


@dataclass(frozen=True)
class TooManyToCooperate:
    blocks: int


@dataclass(frozen=True)
class UnevenCluster:
    """Layouts need a power of two, which Triton checks only by assertions deep in its passes."""

    num_ctas: int


@dataclass(frozen=True)
class HostPointer:
    argument: str


@dataclass(frozen=True)
class NoAllocator:
    """The kernel needs scratch memory."""


@dataclass(frozen=True)
class CudaRefuses:
    error: str


# Compiling failed.


@dataclass(frozen=True)
class Quoted:
    """Triton's own words, or those of LLVM or ptxas."""

    text: str


class Unexplained(Enum):
    """The compiler printed no cause."""

    OUT_OF_MEMORY = auto()
    PASS_CRASHED = auto()


@dataclass(frozen=True)
class EndedSilently:
    ending: str


@dataclass(frozen=True)
class StillCompiling:
    seconds: float


@dataclass(frozen=True)
class TooMuchSharedMemory:
    needed: int
    arch: Target
    limit: int


@dataclass(frozen=True)
class TooManyThreads:
    needed: int
    limit: int


@dataclass(frozen=True)
class TooManyRegisters:
    registers: int  # For each thread.
    threads: int
    limit: int  # The threads that would fit.


@dataclass(frozen=True)
class TooMuchTensorMemory:
    needed: int  # Columns.
    limit: int


CompileProblem = Quoted | Unexplained | EndedSilently | StillCompiling

# The passes are wrong.


@dataclass(frozen=True)
class PassChangesResult:
    mismatch: Mismatch


@dataclass(frozen=True)
class PassRangeChangesResult:
    """The IR between these passes could not be evaluated."""

    first: str
    last: str
    mismatch: Mismatch


@dataclass(frozen=True)
class KnownMiscompile:
    defect: KnownDefect | Worded


@dataclass(frozen=True)
class StrayAccess:
    """The kernel as written stays within its tensors, and after these passes it does not."""

    access: OutOfBounds
    first: str | None = None
    last: str | None = None
    is_sign_extended: bool = False  # It is the front end, and no pass, that makes it stray.


@dataclass(frozen=True)
class FrontEndsDisagree:
    rival: Release
    mismatch: Mismatch
    rival_is_right: bool  # By the script's own check.


# A run went wrong.


@dataclass(frozen=True)
class Faulted:
    fault: Fault
    access: str | None
    call: Location | None
    cause: Doubt | None = None  # The kernel's own mistake, if the reference has found one.


@dataclass(frozen=True)
class Hazardous:
    hazard: Hazard
    owner: Owner
    other_suspects: int
    is_in_place: bool = False  # The kernel makes both accesses at one position of its tile.


@dataclass(frozen=True)
class WrongPtx:
    """On the emulator."""

    mismatch: Mismatch
    passes_are_right: bool
    false_hint: FalseTensorHint | None
    licence: Licence | None = None  # That the guilty pass gave the lowering.


@dataclass(frozen=True)
class BreaksDefinition:
    """On the emulator, one op alone does not give what its definition says."""

    wrong: int  # Elements of its result. Zero where they are right as stored, and wrong in some thread's copy.
    total: int


@dataclass(frozen=True)
class StaleHandle:
    """A compiled kernel is launched with an argument that it was not specialised for."""

    stale: StaleArgument
    seen: Faulted | None = None  # What a GPU made of it.


class Suspect(Enum):
    """Whose fault it is that a binary differs from the reference."""

    GUILTY_PASS = auto()
    SOME_PASS = auto()
    FALSE_HINT = auto()  # The kernel's own.
    DRIVER_OR_EARLIER = auto()  # It ran through its PTX, so no other assembler could be tried.
    PTXAS_OR_EARLIER = auto()  # No other assembler was at hand.
    PTXAS = auto()
    PTXAS_OR_CLUSTER_RACE = auto()
    PASSES_OR_LOWERING = auto()
    LOWERING = auto()


@dataclass(frozen=True)
class WrongBinary:
    suspect: Suspect
    mismatch: Mismatch
    runs: int
    ptxas: str | None = None
    assemblers: tuple[Alternative, ...] = ()  # Those with which it is right, if any, or else those that were tried.


@dataclass(frozen=True)
class Unsteady:
    """It differs from run to run, where the reference has one answer."""

    mismatch: Mismatch | None  # None where its first run was right.


@dataclass(frozen=True)
class Outvoted:
    majority: int
    mismatch: Mismatch


@dataclass(frozen=True)
class Tied:
    rival: Cell
    mismatch: Mismatch


@dataclass(frozen=True)
class CheckFails:
    stop: Stop
    earlier_launch_may_be_cause: bool
    reference_agrees: bool  # With the run, so that the kernel is wrong and the compiler is not.


Rejection = (
    NoLaunch
    | ScriptStopped
    | CannotTry
    | UnknownArch
    | IrIsForArch
    | FailsOffTarget
    | IrIsForWarps
    | NoSuchStage
    | NoSuchPass
)
Refusal = NotNvidia | GridTooLarge | TooManyToCooperate | UnevenCluster | HostPointer | NoAllocator | CudaRefuses
Excess = TooMuchSharedMemory | TooManyThreads | TooManyRegisters | TooMuchTensorMemory
WrongPasses = PassChangesResult | PassRangeChangesResult | KnownMiscompile | StrayAccess | FrontEndsDisagree
WrongOnEmulator = Hazardous | WrongPtx | BreaksDefinition
WrongRun = Faulted | WrongOnEmulator | StaleHandle | WrongBinary | Unsteady | Outvoted | Tied | CheckFails
Problem = Rejection | Refusal | CompileProblem | Excess | WrongPasses | WrongRun | Worded
