"""What the emulator can find in a run of PTX, and why it may have no answer."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from passlab.model.launch import Location

WINDOW_BITS = 40  # Each buffer starts a window of the emulator's addresses.
OWN_WINDOWS = range(1 << 16, 1 << 22)  # Those that a caller may choose for one.


@dataclass(frozen=True)
class Site:
    """An instruction, as one thread executed it."""

    instruction: str
    ptx_line: int
    location: Location | None
    block: tuple[int, ...]
    thread: int


@dataclass(frozen=True)
class Place:
    memory: str  # "shared", "local", "const", "param" or "global".
    offset: int  # In bytes. In global memory it counts from the start of the buffer, if the address is near one.
    name: str | None = None  # Of that buffer's argument or variable.
    size: int = 0  # Of the buffer, or of the block's shared memory.


class HazardKind(str, Enum):
    RACE = "race"  # Nothing orders the accesses of two warps.
    MISSING_WAIT = "missing_wait"  # Nothing has waited for an asynchronous copy or `wgmma`.
    MISSING_FENCE = "missing_fence"  # No proxy fence lies between a store and a read by `wgmma` or TMA.
    UNWRITTEN = "unwritten"  # Shared memory is read before anything has written it.


@dataclass(frozen=True)
class Hazard:
    kind: HazardKind
    place: Place | None  # None for the registers of a `wgmma`.
    first: Site | None  # None where nothing came first.
    second: Site

    @property
    def is_in_global_memory(self) -> bool:
        return self.place is not None and self.place.memory == "global"

    @property
    def is_race_of_one_store(self) -> bool:
        """Its threads store different values to one place."""
        return self.kind is HazardKind.RACE and self.first is not None and self.first.ptx_line == self.second.ptx_line

    @property
    def is_race_within_a_block(self) -> bool:
        return self.kind is HazardKind.RACE and self.first is not None and self.first.block == self.second.block


class Positions(Enum):
    """Where in their tiles two accesses of a kernel meet one element of a tensor."""

    SAME = auto()
    DIFFERENT = auto()


class Owner(Enum):
    """Whose fault something is."""

    KERNEL = auto()
    COMPILER = auto()
    EITHER = auto()


class Trouble(Enum):
    """What ends a kernel on the emulator."""

    MISALIGNED = auto()
    STRAY = auto()
    TRAP = auto()
    ASSERTION = auto()
    DEADLOCK = auto()
    # Illegal uses of an instruction.
    NOT_IN_MEMBER_MASK = auto()
    PART_OF_A_WARP = auto()
    NO_MBARRIER = auto()
    MBARRIER_COUNT = auto()
    BARRIER_OPERANDS = auto()
    BAD_TENSOR_MAP = auto()
    BAD_BOX_ORIGIN = auto()
    NEGATIVE_BOX_ORIGIN = auto()
    COPY_TOO_LONG = auto()
    BLOCK_HAS_EXITED = auto()


@dataclass(frozen=True)
class MachineFault:
    trouble: Trouble
    site: Site
    place: Place | None = None
    width: int = 0  # Of the access, in bytes.


@dataclass(frozen=True)
class NotModelled:
    name: str  # An instruction with its modifiers, or whatever else in the PTX was not understood.


class CannotEmulate(Enum):
    TOO_SLOW = auto()
    TOO_MUCH_MEMORY = auto()
    WAITS_FOR_OTHER_BLOCKS = auto()
    TOO_MANY_THREADS = auto()


@dataclass(frozen=True)
class Witness:
    """A run under another schedule that ended differently."""

    hazard: Hazard
    other_suspects: int  # Further pairs of instructions that may be the cause in its place.
    programs: tuple[int, ...] = ()
    # Kept where both outcomes may be right: threads can round one value differently, and all store it.
    outputs: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Emulation:
    """What the emulator knows of a run, beyond its outputs."""

    programs: tuple[int, ...] | None = None  # Those that ran, if not all did.
    witnesses: tuple[Witness, ...] = ()  # The search ends at the first that has no `outputs`.
    harmless: int = 0  # Pairs of instructions that nothing orders, and that changed nothing, or only as witnessed.
    unsettled: Hazard | None = None  # Such a pair, where other orders could not tell.
    tapped: str | None = None  # A blob of what its taps saw.
    printed: str = ""

    @property
    def hazard(self) -> Hazard | None:
        """Another order of its accesses gives another result."""
        return self.witnesses[-1].hazard if self.witnesses else None
