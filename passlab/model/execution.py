"""What the processes under `passlab exec` say to it, and the account that it keeps."""

from __future__ import annotations

import collections
from dataclasses import dataclass, field
from enum import Enum, auto

from passlab.model.emulation import Hazard, MachineFault
from passlab.model.jobs import ReplayJob
from passlab.model.launch import Location
from passlab.model.obstacles import Obstacle


@dataclass(frozen=True)
class RunCall:
    """A question, answered by `Executed`."""

    job: ReplayJob
    blobs: str  # The folder of its blobs, and of the answer's.
    may_try_again: bool  # With more buffers, should it stray.
    test: str | None  # That pytest is running.


@dataclass(frozen=True)
class Executed:
    outputs: tuple[str, ...] = ()
    error: str | None = None  # For the program's exception,
    is_passlabs: bool = False  # which a GPU would not have raised.
    strayed: bool = False
    printed: str = ""


@dataclass(frozen=True)
class Compiling:
    kernel: str | None  # None once that has ended.
    location: Location | None
    failed: bool = False  # It has ended, with a failure of the compiler's that is only an exception.


class Liberty(Enum):
    """A way in which the run differs from one on a GPU."""

    TIME = auto()
    MEMORY_IN_USE = auto()
    FIRST_CONFIG = auto()
    EAGER_GRAPH = auto()


@dataclass(frozen=True)
class Took:
    liberty: Liberty
    detail: str = ""


class Heading(Enum):
    FAULT = auto()
    HAZARD = auto()
    CRASH = auto()  # The compiler failed, or the process ended while it compiled.
    UNSETTLED = auto()  # Accesses that nothing orders, of which other schedules could not tell.
    NOT_RUN = auto()


@dataclass
class Incident:
    """The first of its kind, and how many there were."""

    heading: Heading
    kernel: str
    what: MachineFault | Hazard | Obstacle | None
    location: Location | None  # Of the launch.
    test: str | None = None
    count: int = 1


@dataclass
class Account:
    calls: collections.Counter[str] = field(default_factory=collections.Counter)  # By kernel.
    incidents: dict[object, Incident] = field(default_factory=dict)
    liberties: dict[Took, None] = field(default_factory=dict)

    def has(self, *headings: Heading) -> bool:
        return any(each.heading in headings for each in self.incidents.values())

    @property
    def strict_exit_status(self) -> int:
        if self.has(Heading.FAULT, Heading.HAZARD, Heading.CRASH):
            return 1
        is_eager = any(each.liberty is Liberty.EAGER_GRAPH for each in self.liberties)
        return 2 if self.has(Heading.NOT_RUN) or is_eager or not self.calls else 0
