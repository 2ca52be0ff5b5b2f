"""What one run of a script came to."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from passlab.model.cell import version_tuple
from passlab.model.launch import COMPUTED, Launch, Location, StandInUsed


@dataclass(frozen=True)
class Frame:
    location: Location
    function: str
    source: str


@dataclass(frozen=True)
class Stop:
    """Why a script ended early."""

    exception: str  # The name of its type.
    text: str
    frames: tuple[Frame, ...] = ()  # The last in the user's own code, the innermost last.
    exit_status: int | None = None  # Where `exit` was given a number.
    deliberate: bool = False  # By `assert`, `raise` or `exit`.
    by_check: bool = False  # And it had read a kernel's outputs.
    bad_key: KeyProblem | None = None  # An autotune key that explains the exception.
    raised_from: str | None = None  # The exception behind it, as Python prints it.
    killed_by: str | None = None  # Where there was no exception: a signal's name, or `exit N`.
    timed_out_after: float | None = None  # Seconds.

    @property
    def location(self) -> Location | None:
        return self.frames[-1].location if self.frames else None


@dataclass(frozen=True)
class KeyProblem:
    kernel: str
    location: Location
    name: str  # In an autotuner's key.
    case: str  # unknown, inner or late; see `report.autotune`.

    def matters_on(self, version: str) -> bool:
        return self.case != "late" or version_tuple(version) < (3, 2)


@dataclass(frozen=True)
class TooManyCalls:
    kernel: str
    recorded: int


@dataclass(frozen=True)
class InterpreterIgnored:
    """The script set TRITON_INTERPRET."""


class Unseen(Enum):
    """A place where launches can happen, and are not recorded."""

    FORKED_CHILD = auto()  # It did launch.
    OTHER_PROGRAM = auto()
    DAEMON_THREAD = auto()
    EXIT_HANDLER = auto()
    KILLED_CHILD = auto()  # It did launch.
    RUNNING_CHILD = auto()


@dataclass(frozen=True)
class LaunchesElsewhere:
    where: Unseen
    location: Location | None


@dataclass(frozen=True)
class ThreadFailed:
    stop: Stop


@dataclass(frozen=True)
class ChildFailed:
    stop: Stop


@dataclass(frozen=True)
class ChildExited:
    ending: str  # A signal's name, or `exit status N`.
    started_at: Location | None


@dataclass(frozen=True)
class RanEagerly:
    """With no GPU, torch.compile met this error."""

    stop: Stop
    location: Location | None


@dataclass(frozen=True)
class FailedTest:
    """pytest went on with the next."""

    stop: Stop


# Of IR that was found in a log, a cache or a trace.


@dataclass(frozen=True)
class IrCutOff:
    line: int


@dataclass(frozen=True)
class ModulesLeftOut:
    kept: int


@dataclass(frozen=True)
class ForeignIr:
    target: str


@dataclass(frozen=True)
class CompiledLeftOut:
    count: int


@dataclass(frozen=True)
class OptionsAssumed:
    kernel: str
    names: tuple[str, ...]


@dataclass(frozen=True)
class PipelineUnused:
    """A reproducer's that is cut off, or that belongs to another module."""

    line: int


@dataclass(frozen=True)
class LoggedFailure:
    """It is worth telling only if it does not come back."""

    kernel: str
    text: str | None  # None for a compile in a cache that never ended.


@dataclass(frozen=True)
class LoggedWithoutIr:
    """A failure beside those that have IR. It too is worth telling only if no cell shows it."""

    line: int
    text: str


@dataclass(frozen=True)
class GivenTtgir:
    pass


@dataclass(frozen=True)
class ReproducerLeftOut:
    """A document has one, beside the code that was run."""


# Why launches were or may have been missed, though the script went on.
Gap = (
    StandInUsed
    | LaunchesElsewhere
    | ThreadFailed
    | ChildFailed
    | ChildExited
    | RanEagerly
    | FailedTest
    | IrCutOff
    | ModulesLeftOut
    | ForeignIr
)
_OfFoundIr = CompiledLeftOut | OptionsAssumed | PipelineUnused | LoggedFailure | LoggedWithoutIr | GivenTtgir
CaptureNote = TooManyCalls | InterpreterIgnored | ReproducerLeftOut | _OfFoundIr | Gap


@dataclass(frozen=True)
class Capture:
    launches: tuple[Launch, ...]
    stop: Stop | None = None
    # The script's checks of kernel outputs: "file:line" to the origins of the values that each one read.
    # Under "" is all that it read.
    checks: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[CaptureNote, ...] = ()
    failed_checks: tuple[str, ...] = ()  # Those that fail on outputs which the reference computed.
    key_problems: tuple[KeyProblem, ...] = ()
    not_reached: tuple[str, ...] = ()
    close_checks: tuple[str, ...] = ()  # Those that fail on such outputs too, but by what rounding may explain.
    false_comparisons: tuple[str, ...] = ()  # Of such outputs, where no assertion says what the script expects.
    lucky_checks: tuple[str, ...] = ()  # Those that pass on the zeros which stand for unwritten memory.
    # It launches from children, torch.compile or torch's own operations, which a run on a GPU does not record.
    needs_pretence: bool = False

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return tuple(note for note in self.notes if isinstance(note, Gap))

    def vouches_for(self, launch: Launch) -> bool:
        """Whether checks read what the reference computed for a launch, and all of them pass."""
        written = f"{COMPUTED}{launch.key}:"
        places = {
            place for place, read in self.checks.items() if place and any(each.startswith(written) for each in read)
        }
        return bool(places) and places.isdisjoint((*self.failed_checks, *self.close_checks, *self.lucky_checks))

    @property
    def checked_origins(self) -> tuple[str, ...]:
        return tuple(origin for place, read in self.checks.items() if place for origin in read)
