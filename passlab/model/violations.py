"""How a call breaks a rule of `passlab check`, and what cures it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from passlab.model.findings import Spot
from passlab.model.launch import Argument, Location, Parameter


@dataclass(frozen=True)
class Wraps:
    operands: tuple[int, ...]
    exact: int
    wrapped: int
    bits: int
    unsigned: bool
    is_a_part: bool = False  # The value is one on the way to the expression's own.


@dataclass(frozen=True)
class OutOfBounds:
    access: str  # Its kind: a load, a store.
    argument: str
    index: int
    shape: tuple[int, ...]


class Hint(Enum):
    """Each is named as in `triton.language`."""

    ASSUME = "assume"
    MULTIPLE_OF = "multiple_of"
    MAX_CONTIGUOUS = "max_contiguous"
    MAX_CONSTANCY = "max_constancy"
    DESCRIPTOR = "make_tensor_descriptor"


@dataclass(frozen=True)
class FalseHint:
    hint: Hint
    size: int
    of_pointer: bool
    value: int | None
    scalars: dict[str, int]  # The arguments that the value depends on.
    unaligned: dict[str, int]  # The tensors among them that are not aligned to 16 bytes, with their offsets.


class Specialization(Enum):
    """What a binary takes for granted of an argument."""

    SCALAR = auto()
    ELEMENT_TYPE = auto()
    ALIGNMENT = auto()
    CONSTANT = auto()
    RANGE = auto()
    DIVISIBILITY = auto()


@dataclass(frozen=True)
class StaleArgument:
    broken: Specialization
    parameter: Parameter
    argument: Argument


class Advice(Enum):
    """A cure that needs no particulars."""

    WIDEN_THE_BASE = auto()
    DROP_THE_NARROWING = auto()
    SKIP_THE_UNSIGNED_TYPE = auto()
    WIDEN_THE_UNSIGNED_OFFSET = auto()
    WIDEN_THE_OPERANDS = auto()
    WIDEN_THE_LOOP = auto()
    WIDEN_THE_CONVERSION = auto()
    NO_WIDER_TYPE = auto()
    MASK = auto()
    FOLLOW_THE_STRIDES = auto()
    DROP_THE_HINT = auto()
    ALIGN_THE_DESCRIPTOR = auto()
    RELAUNCH = auto()
    DO_NOT_SPECIALIZE = auto()
    CLONE = auto()
    ANNOTATE_AS_INT64 = auto()


@dataclass(frozen=True)
class WidenVariable:
    name: str


@dataclass(frozen=True)
class Rewrite:
    source: str  # The expression, with one operand widened.
    meets_other_values: bool = False  # It goes into a variable that a loop carries, or that another branch sets.


@dataclass(frozen=True)
class PadForHint:
    argument: str
    value: int
    padded: int


@dataclass(frozen=True)
class PadForBinary:
    padded: int


Breach = Wraps | OutOfBounds | FalseHint | StaleArgument
RULE_OF: dict[type[Breach], str] = {
    Wraps: "int32-overflow",
    OutOfBounds: "out-of-bounds",
    FalseHint: "misaligned",
    StaleArgument: "stale-specialization",
}
Cure = Advice | WidenVariable | Rewrite | PadForHint | PadForBinary


@dataclass(frozen=True)
class Violation:
    """Once worded, it is a `Finding`."""

    kernel: str
    location: Location | None
    expression: str
    breach: Breach
    cure: Cure
    point: dict[str, Any]  # The program, trips and element at which it shows.
    accesses: tuple[Spot, ...] = ()  # Those that it corrupts.
