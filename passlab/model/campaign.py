"""The records of a fuzzing campaign. Its journal stores them; see docs/formats.md."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlab.model.cell import Release
from passlab.model.migration import stored_symptom
from passlab.model.program import Program
from passlab.model.seed import GENERATOR, KERNEL, LAYOUT, MUTANT, Seed
from passlab.model.signature import Signature, signature
from passlab.model.status import Status
from passlab.model.target import Target
from passlab.model.worded import Symptom

# With the statuses other than `ok`, the fates of a program.
VERIFIED, UNDECIDED, LOST = "verified", "undecided", "internal_error"


@dataclass(frozen=True)
class Original:
    """A kernel that mutants are made from, with the facts that one release's front end gave."""

    name: str
    origin: str  # The script that it came from.
    release: Release
    arch: Target
    program: Program


@dataclass(frozen=True)
class Plan:
    """All that decides which programs a campaign tries."""

    seed: int
    releases: tuple[Release, ...]
    archs: tuple[Target, ...]
    warps: tuple[int, ...] = ()
    stages: tuple[int, ...] = ()
    scripts: tuple[str, ...] | None = None  # The user's own, beside the shipped corpus. None for no mutants.
    generator: int = GENERATOR
    families: tuple[str, ...] = (KERNEL, LAYOUT, MUTANT)  # Those of a journal that names none.


@dataclass(frozen=True)
class Batch:
    number: int
    release: Release
    arch: Target
    seeds: tuple[Seed, ...]
    originals: dict[str, Program] = field(default_factory=dict)


@dataclass(frozen=True)
class Hit:
    """A program that failed. It holds the program itself, so it outlives the generator that wrote it."""

    seed: Seed
    release: Release
    program: Program
    status: Status
    guilty: str | None
    message: str | None
    gpu: str | None = None  # Where it ran, if it did.
    symptom: Symptom | None = None


@dataclass(frozen=True)
class Reach:
    """The combinations of op and layout that a passing program made the passes produce."""

    seed: Seed
    draws: int
    combinations: tuple[int, ...]


@dataclass(frozen=True)
class Lost:
    """A program on which passlab itself failed."""

    seed: Seed
    release: Release
    traceback: str


@dataclass(frozen=True)
class Tried:
    """What came of a batch."""

    number: int
    fates: dict[str, int]
    ran: int = 0  # Programs that ran on a GPU.
    reaches: tuple[Reach, ...] = ()
    hits: tuple[Hit, ...] = ()
    seconds: float = 0.0  # Of search in the whole campaign, when this batch ended.
    lost: tuple[Lost, ...] = ()


@dataclass(frozen=True)
class RanElsewhere:
    """What came of a bundle of the campaign's programs."""

    checksum: str  # Of the file that said so.
    ran: int
    hits: tuple[Hit, ...]


@dataclass(frozen=True)
class Triaged:
    """What came of looking closely at a hit."""

    group: str
    seed: Seed
    release: Release
    status: Status  # `ok` where the failure did not come back.
    guilty: str | None = None
    message: str | None = None
    ingredients: tuple[str, ...] = ()  # What the reduced case is made of.
    fails_on: tuple[str, ...] = ()
    known: tuple[str, ...] = ()  # Cases of passlab's with the same pass and message.
    statements: int | None = None
    folder: str | None = None  # None also where it turned out to be a bug that has one.
    symptom: Symptom | None = None


def symptom_in(record: Hit | Triaged) -> Symptom | None:
    return stored_symptom(record.status, record.message, record.symptom)


def signature_of(record: Hit | Triaged) -> Signature:
    return signature(record.status, record.guilty, symptom_in(record))


@dataclass(frozen=True)
class FoundBug:
    triaged: Triaged
    hits: int  # These two are of its group.
    first_seconds: float


@dataclass(frozen=True)
class Summary:
    folder: str
    plan: Plan
    seconds: float
    fates: dict[str, int]
    ran: int
    combinations: int
    bugs: tuple[FoundBug, ...]
    waiting: tuple[FoundBug, ...]
    dismissed: tuple[FoundBug, ...]
    bundled: int = 0  # Programs that this run wrote to a bundle.
    interrupted: bool = False
    lost: tuple[Lost, ...] = ()

    @property
    def exit_status(self) -> int:
        """Until triage has given it the full time limit, a slow compile is no fault."""
        if self.bugs or any(each.triaged.status is not Status.TIMEOUT for each in self.waiting):
            return 1
        return 0 if not self.interrupted and (VERIFIED in self.fates or UNDECIDED in self.fates) else 2
