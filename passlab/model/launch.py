"""What a script asks of Triton.

A `Launch` is what gets compiled: a kernel with Triton's specialisation of its arguments, and options. A `Call` is
one use of it, with a grid and actual arguments. Calls that Triton would serve from one binary share a launch.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from passlab.model.target import Target

SKIPPED = "skipped"  # The origin of what was too costly to compute on the CPU, or left to a refused launch.
COMPUTED = "="  # Starts the origin of what the reference evaluator has filled in.


def is_computed(origin: str) -> bool:
    return origin.startswith(COMPUTED)


@dataclass(frozen=True)
class Location:
    file: str
    line: int


def users_line(places: Iterable[Location | None]) -> Location | None:
    """`tl.sum` and its like are inlined from Triton's own files; the user's line is the first that is not there."""
    own = ("/triton/language/", "/triton/experimental/")
    return next((place for place in places if place and not any(part in place.file for part in own)), None)


@dataclass(frozen=True)
class Buffer:
    """One allocation. Arguments that alias share it."""

    size: int
    blob: str | None = None  # Names its contents before the call, where they were kept.
    # Where its contents may come from, if not from real computation: SKIPPED, or "<launch key>:<parameter>".
    origins: tuple[str, ...] = ()
    unwritten: bool = False  # It is as `torch.empty` made it: zeros here, and anything on a GPU.
    holes: str | None = None  # Or only parts are: a blob with a byte for each of its own, which is 1 in those.
    # The script took its address and another tensor's, so an offset that leaves it may be meant to reach that one.
    may_be_a_base: bool = False

    @property
    def blobs(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.blob, self.holes)))

    @property
    def is_made_up(self) -> bool:
        return not all(map(is_computed, self.origins))


@dataclass(frozen=True)
class Tensor:
    dtype: str  # As torch spells it, such as "bfloat16".
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    buffer: int  # An index into the call's buffers.
    offset: int  # In bytes. Buffers themselves are aligned.
    reinterpreted: bool = False  # By `triton.reinterpret`, so the kernel sees another type.


@dataclass(frozen=True)
class Scalar:
    value: int | float | bool


@dataclass(frozen=True)
class Descriptor:
    """A tensor descriptor made on the host."""

    base: Tensor
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    block_shape: tuple[int, ...]
    pad_with_nan: bool = False
    round_to_tf32: bool = False


@dataclass(frozen=True)
class Opaque:
    """An argument that passlab cannot describe, so cannot pass again."""

    text: str


Argument = Tensor | Scalar | Descriptor | Opaque


@dataclass(frozen=True)
class Parameter:
    """A kernel parameter as compiled. The items of a tuple are parameters `name.0`, `name.1`, ..."""

    name: str
    type: str  # As Triton spells it ("*fp16", "i32"), or "constexpr" for one that the binary does not take.
    divisible: bool = False  # Compiled to be a multiple of 16.
    constant: str | None = None  # The value compiled in, as text.


class StandIn(Enum):
    """A kind of value that passlab makes up."""

    KERNEL_OUTPUT = auto()
    LARGE_TENSOR = auto()
    TIME = auto()
    GRAPH_REPLAY = auto()  # Here a graph's work is done when it is captured, and not when it is replayed.
    TENSOR_MAP = auto()  # What the driver would have encoded for a TMA descriptor.
    MEMORY_IN_USE = auto()
    IN_ANOTHER_PROCESS = auto()  # Any of these, in another process of the script.


@dataclass(frozen=True)
class StandInUsed:
    """The script read such a value and went on with it, so on a GPU what follows may differ."""

    kind: StandIn
    location: Location | None


@dataclass(frozen=True)
class Call:
    grid: tuple[int, ...]
    arguments: dict[str, Argument]  # By parameter name.
    buffers: tuple[Buffer, ...]
    location: Location | None = None
    after: StandInUsed | None = None  # Then its grid, scalars, shapes and contents may all be false.
    on_host: tuple[str, ...] = ()  # The arguments whose memory a GPU cannot reach.
    has_allocator: bool = True  # For scratch memory, by `triton.set_allocator`.

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The arguments that are memory, with each descriptor as the tensor under it."""
        bases = {name: each.base if isinstance(each, Descriptor) else each for name, each in self.arguments.items()}
        return {name: each for name, each in bases.items() if isinstance(each, Tensor)}

    @property
    def has_data(self) -> bool:
        return all(buffer.blob for buffer in self.buffers)


@dataclass(frozen=True)
class LaunchIdentity:
    """What makes two launches the same, whichever release or run of the script made them."""

    kernel: str
    parameters: tuple[Parameter, ...]
    num_ctas: int

    def distance(self, other: LaunchIdentity) -> int | None:
        """How many run-time parameters differ in type or alignment. None for another kernel, constant or cluster.

        Releases do not all honour the same annotations, so one line of a script can give launches a little apart.
        """
        differing = set(self.parameters) ^ set(other.parameters)
        constant_differs = any(each.constant is not None for each in differing)
        if self.kernel != other.kernel or self.num_ctas != other.num_ctas or constant_differs:
            return None
        return len({each.name for each in differing})


@dataclass(frozen=True)
class Launch:
    key: str  # Its name in the worker that captured it. Keys mean nothing on another release; `identity` does.
    source_key: str  # Equal for launches that differ only in warps and stages.
    kernel: str
    location: Location | None
    parameters: tuple[Parameter, ...] = ()
    num_warps: int = 4
    num_stages: int = 3
    num_ctas: int = 1
    config: str | None = None  # The autotune config that chose it.
    calls: tuple[Call, ...] = ()
    refusal: str | None = None  # Why Triton refused it before compiling.
    arch: Target | None = None  # Where the script names a target other than its GPU's.
    overridden: tuple[str, ...] = ()  # The stages whose output the script replaces with a file.
    # The autotuners' choices, by number, in which it is a candidate. Empty if it is ever launched outside one.
    tunings: tuple[int, ...] = ()
    is_for_amd: bool = False  # Its IR does not say so before the passes, and a few ops and types mean otherwise there.
    module: str = ""  # Which it is of those found in a log, a cache or a trace.

    @property
    def constants(self) -> dict[str, str]:
        return {each.name: each.constant for each in self.parameters if each.constant is not None}

    @property
    def identity(self) -> LaunchIdentity:
        return LaunchIdentity(self.kernel, tuple(map(_on_any_release, self.parameters)), self.num_ctas)


def _on_any_release(parameter: Parameter) -> Parameter:
    """Up to 3.3 a boolean is an `i1`, and up to 3.2 a false one counts as a multiple of 16."""
    kind = re.sub(r"\bu1\b", "i1", parameter.type)
    return dataclasses.replace(parameter, type=kind, divisible=parameter.divisible and kind != "i1")
