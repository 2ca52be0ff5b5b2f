"""What `--verbose` shows: each piece of work, with all that it printed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from passlab.model.cell import Cell, Release
from passlab.model.flags import OptFlags
from passlab.model.jobs import CompileJob, Replayed, Script
from passlab.model.launch import Call, Launch
from passlab.model.outcome import Result
from passlab.model.seed import Seed
from passlab.model.target import Target


@dataclass(frozen=True)
class Printed:
    stdout: str = ""
    stderr: str = ""


@dataclass(frozen=True)
class UsersFile:
    path: str
    arguments: tuple[str, ...] = ()


Provenance = UsersFile | Seed  # How a person can name the subject of a command again.


@dataclass(frozen=True)
class ScriptRan:
    script: UsersFile
    release: Release
    arch: Target
    python: str
    site: str | None  # The folder that must come first on the path, for a release in passlab's cache.
    on_gpu: bool
    printed: Printed
    run_as: Script


@dataclass(frozen=True)
class Compiled:
    subject: Provenance
    job: CompileJob
    result: Result
    printed: Printed
    shares_lowering: bool = False  # With another cell, so that it was compiled only as far as its TTGIR.
    ptxas: tuple[str, ...] = ()  # The start of the command that failed, where ptxas did.
    other_ctas: int | None = None  # Where `num_ctas` is not the script's own, which no flag can say.
    launches: tuple[Launch, ...] = ()  # All those of its kernel.


@dataclass(frozen=True)
class PassesRan:
    file: str
    release: Release
    flags: OptFlags
    printed: Printed


@dataclass(frozen=True)
class BinaryRan:
    cell: Cell
    device: str
    call: Call
    replayed: Replayed


@dataclass(frozen=True)
class Sanitized:
    report: str  # Of compute-sanitizer, on a call that faulted.


@dataclass(frozen=True)
class PassesChecked:
    result: Result


@dataclass(frozen=True)
class Emulated:
    result: Result


@dataclass(frozen=True)
class FailedEarlier:
    """A bundle holds a cell that did not compile."""

    subject: UsersFile
    result: Result


@dataclass(frozen=True)
class ToolRan:
    """Another program, such as pip."""

    command: tuple[str, ...]
    printed: Printed


Entry = ScriptRan | Compiled | PassesChecked | Emulated | PassesRan | BinaryRan | Sanitized | FailedEarlier | ToolRan
Transcript = Callable[[Entry], None]
