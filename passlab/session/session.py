"""A subject, and the session in which its launches are compiled for one release and architecture."""

from __future__ import annotations

import abc
import contextlib
import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

from passlab.ir.parser import parse
from passlab.ir.tree import Op
from passlab.model.capture import Capture
from passlab.model.cell import Cell, CellKey
from passlab.model.compiled import Step
from passlab.model.errors import InternalError
from passlab.model.jobs import CompileJob, Policy, Script
from passlab.model.launch import Launch, Location
from passlab.model.launch_options import launched_with
from passlab.model.problems import FailsOffTarget
from passlab.model.target import SM_90, Target
from passlab.model.transcript import Provenance, UsersFile
from passlab.toolchain.attempt import Attempt, attempt
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.process import Process


class Form(Enum):
    """What a case can be reduced as."""

    SCRIPT = auto()
    IR = auto()


class Variant(NamedTuple):
    """Options to compile with in place of a launch's own. None keeps its own."""

    warps: int | None = None
    stages: int | None = None


class Subject(abc.ABC):
    """What the user hands over. Commands ask it what it can do, never what it is. Each kind is a dataclass."""

    has_source: ClassVar[bool]  # Its kernels are Python, so the front end runs, and it needs torch.
    reduces_to: ClassVar[frozenset[Form]]
    path: str
    arguments: tuple[str, ...] = ()

    @property
    def can_run(self) -> bool:
        """Its launches have grids and arguments, so their results can be judged."""
        return self.has_source

    @property
    def own_archs(self) -> tuple[Target, ...]:
        """Those that it was made for, if it says."""
        return ()

    def built_in(self, launch: Launch) -> tuple[Target | None, int | None]:
        """The only architecture and number of warps that a launch can be compiled for, where it is so bound."""
        return None, None

    def off_target(self, launch: Launch, arch: Target, log: str | None) -> FailsOffTarget | None:
        """Why the failure in `log` may be no bug, if the launch was made for another architecture."""
        return None

    @property
    def provenance(self) -> Provenance | None:
        """None for one that passlab made for its own ends, which a transcript leaves out."""
        return UsersFile(self.path, self.arguments)

    @property
    def script(self) -> Script:
        """What a worker runs, for a subject that `has_source`."""
        raise InternalError(f"{self.path} cannot be run")

    def with_arguments(self, arguments: Sequence[str]) -> Subject:
        return dataclasses.replace(self, arguments=tuple(arguments))  # type: ignore[type-var]

    @abc.abstractmethod
    def open(self, blank: Session) -> contextlib.AbstractContextManager[Session]:
        """Gives the session its launches, and a server that can compile them."""

    @abc.abstractmethod
    def job(self, session: Session, launch: Launch) -> CompileJob:
        """What to compile for a launch. The session adds the options."""

    def in_users_terms(self, location: Location | None) -> Location | None:
        """A place that the compiler names, as the user would name it."""
        return location


@dataclass(frozen=True)
class Session:
    lab: Lab
    host: Host
    arch: Target
    subject: Subject
    server: Process  # Its forks can compile the launches.
    capture: Capture = Capture(())
    other_servers: dict[str, Process] = field(default_factory=dict)  # The servers of launches that only a child made.
    policy: Policy = Policy()
    environment: dict[str, str] = field(default_factory=dict)  # For the compiler, beside the script's own.
    checking: bool = False  # Its calls have the contents of their integer tensors.
    filled: bool = False  # Its calls have their inputs, with earlier kernels' outputs computed by the reference.
    in_place: bool = False  # The server compiles without forking. It can then not be forked, nor outlive a failure.

    @property
    def empty_cell(self) -> Cell:
        """For a result that no launch has."""
        return Cell(self.host.release, self.arch, None)

    def cell(self, launch: Launch, warps: int | None = None, stages: int | None = None) -> Cell:
        launch = launched_with(launch, warps, stages)
        stages = launch.num_stages if stages is None else stages
        return Cell(self.host.release, launch.arch or self.arch, launch, warps or launch.num_warps, stages)

    def cells(self, variants: Sequence[Variant]) -> list[Cell]:
        """Launches that the variants make equal, such as configs that differ only in warps, count once."""
        cells: dict[CellKey, Cell] = {}
        for launch in self.capture.launches:
            for variant in variants:
                cell = self.cell(launch, variant.warps, variant.stages)
                cells.setdefault(cell.key, cell)
        return list(cells.values())

    def counterpart(self, like: Cell) -> Cell | None:
        """The cell here whose launch is nearest to one from another session. It may be one that Triton refused."""
        assert like.launch
        wanted = like.launch
        varied = (launched_with(launch, like.num_warps, like.num_stages) for launch in self.capture.launches)
        distances = {launch.key: launch.identity.distance(wanted.identity) for launch in varied}
        alike = [launch for launch in self.capture.launches if distances[launch.key] is not None]
        refused = (launch for launch in self.capture.launches if launch.refusal and launch.kernel == wanted.kernel)

        def remoteness(launch: Launch) -> tuple[bool, int | None]:
            return launch.source_key != wanted.source_key, distances[launch.key]

        nearest = min(alike, key=remoteness) if alike else next(refused, None)
        return self.cell(nearest, like.num_warps, like.num_stages) if nearest else None

    def job(self, cell: Cell, **changes: Any) -> CompileJob:
        assert cell.launch
        options = {"num_warps": cell.num_warps, "num_stages": cell.num_stages, "num_ctas": cell.launch.num_ctas}
        own = self.subject.job(self, cell.launch)
        usual: dict[str, Any] = {
            "arch": cell.arch,
            "options": own.options | options,
            "policy": self.policy,
            "environment": self.environment,
        }
        return dataclasses.replace(own, **usual | changes)

    def server_of(self, launch: str | None) -> Process:
        return self.other_servers.get(launch or "", self.server)

    def compile(self, job: CompileJob, **how: Any) -> Attempt:
        return attempt(self.lab, self.server_of(job.launch), job, in_place=self.in_place, **how)

    def input_of(self, job: CompileJob, step: Step) -> Attempt:
        """Compiles up to a step. The attempt's `input` is the IR that enters it."""
        return self.compile(dataclasses.replace(job, input_of=step.index, last_step=step.index - 1))

    def read_module(self, blob: str) -> Op | None:
        """Has the release print IR in generic form, and parses that. None if the release cannot read it."""
        made = self.compile(CompileJob(SM_90, ir=blob, keep=("frontend",), generic=True, last_step=0)).made
        return parse(self.lab.blobs.text(made["frontend"])) if "frontend" in made else None


def open_session(
    lab: Lab,
    host: Host,
    subject: Subject,
    arch: Target,
    policy: Policy = Policy(),
    checking: bool = False,
    fill: bool = False,
) -> contextlib.AbstractContextManager[Session]:
    return subject.open(Session(lab, host, arch, subject, host.process, policy=policy, checking=checking, filled=fill))
