"""All that the parent and its workers say to each other.

The parent sends a task, bare or inside a `Fork`. The worker answers with events, of which the last ends the task.
Where an event is a question, the worker serves other tasks until its answer comes.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from passlab.model.capture import Capture
from passlab.model.compiled import Binary, Diagnosis, Step
from passlab.model.execution import Compiling, Executed, RunCall, Took
from passlab.model.findings import Expression
from passlab.model.jobs import CaptureJob, CompileJob, EmulateJob, ExtractJob, OptJob, Replayed, ReplayJob, Script
from passlab.model.launch import Call, Launch, Location
from passlab.model.obstacles import Fault, Obstacle
from passlab.model.program import Fact, Program
from passlab.model.target import Device, Target

# Tasks, beside the jobs of `jobs.py`.


@dataclass(frozen=True)
class Prepare:
    """The first task of a root."""

    torch: bool


@dataclass(frozen=True)
class HoldRelease:
    site: str | None  # The folder that it is installed in, if not this Python's own.


@dataclass(frozen=True)
class KnowsArch:
    arch: Target


@dataclass(frozen=True)
class FindPtxas:
    arch: Target


class Errand(Enum):
    LIST_PASSES = auto()
    WARM_UP_FOR_PASSES = auto()
    DESCRIBE_DEVICE = auto()
    SERVE = auto()  # Wait for further tasks.


Task = (
    Prepare
    | HoldRelease
    | KnowsArch
    | FindPtxas
    | Errand
    | CaptureJob
    | CompileJob
    | ExtractJob
    | OptJob
    | ReplayJob
    | EmulateJob
)


@dataclass(frozen=True)
class Fork:
    """It comes with the socket on which the child talks to the parent."""

    task: Task
    log: str  # The file for the child's standard error.


@dataclass(frozen=True)
class Reap:
    pid: int


# The ends of tasks.


@dataclass(frozen=True)
class Ready:
    """To `Prepare`."""


@dataclass(frozen=True)
class Forked:
    pid: int


@dataclass(frozen=True)
class Reaped:
    status: int  # Negative for a signal.


@dataclass(frozen=True)
class YesOrNo:
    yes: bool


@dataclass(frozen=True)
class ReleaseHeld:
    version: str
    folder: str
    python: str
    torch: str | None
    torch_has_cuda: bool


@dataclass(frozen=True)
class Ptxas:
    path: str
    version: str


@dataclass(frozen=True)
class BoundPasses:
    options: dict[str, tuple[str, ...]]  # By the name of the pass.


@dataclass(frozen=True)
class DeviceFound:
    device: Device | None


@dataclass(frozen=True)
class TaskFailed:
    """The parent raises it again, as a `PasslabError` or an `InternalError`."""

    message: str
    internal: bool
    not_bound: bool = False


@dataclass(frozen=True)
class ScratchIsFull:
    """The parent raises a `DiskFull`."""


# While a script runs. It ends in a `Capture`, after which the parent may send another `Script`.


@dataclass(frozen=True)
class NeedsBinary:
    """A question, answered by `Built`."""

    launch: Launch


@dataclass(frozen=True)
class Built:
    binary: Binary | None
    stages: dict[str, str]  # Blob names.
    exception: str = ""  # That the compile ended in.


@dataclass(frozen=True)
class NeedsOutputs:
    """A question about the launch's one call, answered by `Outputs`."""

    launch: Launch


@dataclass(frozen=True)
class Outputs:
    written: dict[str, str] | None = None  # Blob names by the number of the buffer. None if they are not known.
    complete: bool = False  # Every program of the grid was evaluated.
    read: tuple[int, ...] = ()  # The buffers that the results depend on.
    reads_unwritten: bool = False
    holes: dict[str, str] = field(default_factory=dict)  # What is left unwritten; see `Buffer.holes`.
    rejected: bool = False  # By the front end.
    replaced: tuple[int, ...] = ()  # Those that were written whole.
    # The relative tolerance of each; 1 where an op leaves it open.
    rounding: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class WhatIsWritten:
    """A question about the launch's one call, answered by `Written`."""

    launch: Launch


@dataclass(frozen=True)
class Written:
    arguments: tuple[str, ...]  # All that the kernel may write to.
    anywhere: bool = False  # It may also write through addresses that it reads or is given as numbers.


@dataclass(frozen=True)
class CompilesAGraph:
    """torch.compile does. That time is not the script's."""


@dataclass(frozen=True)
class HasLaunched:
    """From a child of the script, so that its loss would be known."""


@dataclass(frozen=True)
class HandedOver:
    """A child of the script ends. If it has launches, that process now serves in its place."""

    pid: int
    capture: Capture


@dataclass(frozen=True)
class Launching:
    """On a GPU: the launch, with the calls that it has had so far."""

    launch: Launch


@dataclass(frozen=True)
class LaunchRan:
    key: str


@dataclass(frozen=True)
class MoreConfigs:
    """An autotuner has configs beyond the one that this run picks."""


@dataclass(frozen=True)
class LaunchFaulted:
    key: str
    call: Call
    fault: Fault


@dataclass(frozen=True)
class GaveUp:
    obstacle: Obstacle


# While the compiler runs.


@dataclass(frozen=True)
class StepBegun:
    step: Step
    log_at: int = 0  # How much standard error came before it.
    input: str | None = None  # The blob of the IR that enters it, if the job asked for that.


@dataclass(frozen=True)
class Traced:
    """What the step that was begun last has made."""

    blob: str


@dataclass(frozen=True)
class Made:
    stage: str
    blob: str


@dataclass(frozen=True)
class FrontEndSaw:
    facts: dict[str, Fact]
    expressions: tuple[Expression, ...]


@dataclass(frozen=True)
class MayLower:
    """A question, answered by `YesOrNo`: yes, unless another cell with this key is being lowered."""

    key: str


@dataclass(frozen=True)
class Finished:
    binary: Binary | None = None


@dataclass(frozen=True)
class Raised:
    """Triton raised an exception."""

    text: str
    traceback: str
    location: Location | None = None


_Request = Task | Fork | Reap | Script | Built | Outputs | Written
_Reply = (
    Ready | Forked | Reaped | YesOrNo | ReleaseHeld | Ptxas | BoundPasses | DeviceFound | TaskFailed | ScratchIsFull
)
_ScriptEvent = NeedsBinary | NeedsOutputs | WhatIsWritten | Launching | LaunchRan | MoreConfigs | LaunchFaulted | GaveUp
_DryEvent = CompilesAGraph | HasLaunched | HandedOver
_UnderExec = RunCall | Executed | Compiling | Took
_CompileEvent = StepBegun | Traced | Made | FrontEndSaw | Diagnosis | MayLower | Finished | Raised
Message = _Request | _Reply | Capture | Program | Replayed | _ScriptEvent | _DryEvent | _UnderExec | _CompileEvent
