"""Why the reference evaluator cannot say what a result should be."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from passlab.model.launch import Location


class Undefined(Enum):
    """The kernel has no one right answer on these inputs."""

    VALUE = auto()  # The result changes with what an undefined value is taken to be.
    ASSERTION_FAILS = auto()
    ASSUMPTION_IS_FALSE = auto()
    STEP_NOT_POSITIVE = auto()
    HISTOGRAM_OUT_OF_BINS = auto()
    HALF_PRECISION_ATOMIC_SUM = auto()
    HINT_IS_FALSE = auto()
    DESCRIPTOR_NOT_ALIGNED = auto()
    TILE_NOT_ALIGNED = auto()


class Unmodelled(Enum):
    """The kernel may be sound, but the evaluator cannot follow it."""

    INPUTS_NOT_KEPT = auto()
    TOO_SLOW = auto()
    SPINS = auto()
    NO_KERNEL = auto()
    ARGUMENT = auto()
    ADDRESS_FROM_MEMORY = auto()
    DIVERGENT_BUFFERS = auto()
    DIVERGENT_DESCRIPTORS = auto()
    CONSTANT_TENSOR = auto()
    INLINE_ASSEMBLY = auto()
    TMA_COPY = auto()
    SCALED_DOT = auto()
    SCALE_NOT_POWER_OF_TWO = auto()  # Only in stored results.
    PARTITIONS_WAIT = auto()
    WAITS_FOR_EVER = auto()
    PARTITIONS_IN_A_CLUSTER = auto()
    SCALED_DOT_ROUNDS = auto()


class Licence(Enum):
    """What a pass has told the lowering, and is not so."""

    ANY_ORDER = auto()
    FALSE_HINT = auto()


class Liberty(Enum):
    """What the definition of an op leaves to the compiler, beyond rounding."""

    CLAMP = auto()
    FAST_FUNCTION = auto()
    NAN_BITS = auto()
    ORDER = auto()
    OVERFLOW = auto()
    SATURATION = auto()
    SUBNORMAL = auto()


class Weak(Enum):
    """The call has a right answer, but a wrong program would be likely to give it too."""

    NO_PROGRAM = auto()
    NOTHING_CHANGES = auto()
    ONLY_NAN = auto()


@dataclass(frozen=True)
class UniformInput:
    argument: str
    zero: bool


@dataclass(frozen=True)
class ZeroFactor:
    argument: str


@dataclass(frozen=True)
class OutOfBounds:
    access: str  # "load", "store" and so on.
    argument: str
    element: int
    size: int


@dataclass(frozen=True)
class Unaligned:
    access: str
    argument: str


@dataclass(frozen=True)
class Race:
    argument: str


@dataclass(frozen=True)
class MixedWidths:
    argument: str


@dataclass(frozen=True)
class SensitiveToRounding:
    argument: str


@dataclass(frozen=True)
class Permitted:
    """An output differs by more than its tolerance, and by no more than the definitions of its ops allow."""

    argument: str
    liberty: Liberty


@dataclass(frozen=True)
class RaggedStore:
    argument: str


@dataclass(frozen=True)
class FalseTensorHint:
    location: Location | None


@dataclass(frozen=True)
class UnknownOp:
    name: str


@dataclass(frozen=True)
class UnknownType:
    name: str


@dataclass(frozen=True)
class UnreadableIr:
    error: str


@dataclass(frozen=True)
class UnforeseenIr:
    error: str


Weakness = Weak | UniformInput | ZeroFactor
Doubt = (
    Undefined
    | Weakness
    | Unmodelled
    | OutOfBounds
    | Unaligned
    | Race
    | MixedWidths
    | SensitiveToRounding
    | Permitted
    | RaggedStore
    | FalseTensorHint
    | UnknownOp
    | UnknownType
    | UnreadableIr
    | UnforeseenIr
)
