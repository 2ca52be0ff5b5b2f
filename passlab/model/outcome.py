"""What became of each cell. `judge/` decides it, and `report/` puts it into words."""

from __future__ import annotations

from dataclasses import dataclass, field

from passlab.model.cell import Cell
from passlab.model.compiled import Binary, Diagnosis, Snapshot, Step
from passlab.model.difference import WrongElements
from passlab.model.emulation import Hazard
from passlab.model.guilty_op import GuiltyOp
from passlab.model.launch import Location
from passlab.model.metrics import Metrics
from passlab.model.notes import Note
from passlab.model.problems import CheckFails, Problem
from passlab.model.reasons import AgreesOnPoorInputs, PtxUndecided, Reason, Unjudged, script_check_passes
from passlab.model.signature import CHECK_FAILS, EMULATED_FAULT, HAZARD, QUOTED, Signature, signature, symptom_of
from passlab.model.status import Depth, Status
from passlab.model.worded import Symptom


@dataclass(frozen=True)
class Result:
    cell: Cell
    status: Status
    message: Problem | None = None
    guilty: str | None = None  # The pass's flag name, or "ptxas".
    location: Location | None = None
    step: Step | None = None  # Where compiling stopped, or the pass that changes the result.
    ending: str | None = None  # A signal's name, "exception" or "timeout".
    confirmed: bool | None = None  # Whether the guilty pass fails alone on its input.
    log: str | None = None  # What the compiler printed, shortened.
    saved_ir: str | None = None  # The path of the guilty pass's input.
    saved_output: str | None = None  # And of its output, for a wrong result.
    error: WrongElements | None = None
    diagnoses: tuple[Diagnosis, ...] = ()
    binary: Binary | None = None
    ran: bool = False  # On a GPU.
    route: str | None = None  # "native" or "ptx".
    verified: bool | None = None
    reason: Reason = Unjudged.NOT_ASKED  # How results were judged, or why they were not.
    checked_through: Depth | None = None
    kernel_is_wrong: bool = False  # Before any pass: it leaves its tensors, or is launched wrongly.
    skipped: bool = False  # It is too large for the GPU, and the autotuner would choose another config.
    hazard: Hazard | None = None
    op: GuiltyOp | None = None
    metrics: Metrics | None = None
    trace: tuple[Snapshot, ...] = ()  # Where it was asked for. A bundle does not keep it.

    @property
    def is_fault(self) -> bool:
        return self.status.is_fault and not self.skipped

    @property
    def symptom(self) -> Symptom | None:
        return symptom_of(self.message) if self.message else None

    @property
    def quote(self) -> str:
        """What the compiler or the device said of the failure, in its own words."""
        return self.symptom.quote if self.symptom and self.symptom.kind == QUOTED else ""

    @property
    def signature(self) -> Signature:
        """Two failures are the same if these agree."""
        return signature(self.status, self.guilty, self.symptom)

    @property
    def is_compiler_bug(self) -> bool:
        """Or may be one. A check that fails on the reference's own result is the kernel's fault."""
        fails_its_check = isinstance(self.message, CheckFails) and self.message.reference_agrees
        its_own_doing = self.kernel_is_wrong and self.status.shows_in_running and not self.guilty
        return self.status.is_bug and not (fails_its_check or its_own_doing)

    def clears(self, failure: Result | RecordedFailure) -> bool:
        """Whether this result shows that `failure` is gone: it is `ok`, and was checked as far as that was."""
        if self.status is not Status.OK:
            return False
        if failure.checked_through is None:  # It showed in compiling, which may have stopped short of that step here.
            in_linking = isinstance(failure, Result) and failure.step is not None and failure.step.stage == "hsaco"
            return not (in_linking and self.binary and not self.binary.cubin)
        if failure.symptom and failure.symptom.kind in (HAZARD, EMULATED_FAULT) and self.ran:  # A GPU may hide those.
            return False
        if failure.status is Status.GPU_FAULT and self.ran:  # A fault would have shown, whatever the results are.
            return True
        if failure.symptom == CHECK_FAILS and not script_check_passes(self.reason):
            return False
        if isinstance(self.reason, AgreesOnPoorInputs):  # They were good enough to show the failure.
            return self.reason.through.reaches(failure.checked_through) and not self.reason.differs_when_varied
        far_enough = self.checked_through is not None and self.checked_through.reaches(failure.checked_through)
        return far_enough and self.verified is True


@dataclass(frozen=True)
class Sweep:
    """All that one run of `repro` or `run` found."""

    subject: str
    results: tuple[Result, ...]
    notes: tuple[Note, ...] = ()
    partial: bool = False  # Launches were or may have been missed.
    interrupted: bool = False
    gpu: str | None = None
    arguments: tuple[str, ...] = ()
    generated: bool = False  # Its launches are a campaign's programs, and `subject` is that campaign's folder.
    judged: bool = False  # Results were to be judged, by the reference or on a GPU.
    check_fails: bool = False  # One of the script's own does, on true results.
    check_undecided: bool = False
    compared: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # The axes of a `diff`, each from its baseline on.

    @property
    def exit_status(self) -> int:
        if any(result.is_fault for result in self.results):
            return 1
        compiled = any(result.status is Status.OK for result in self.results)
        return 0 if compiled and not self.interrupted else 2

    @property
    def strict_exit_status(self) -> int:
        """A kernel that is itself wrong is a fault too, and anything left undone is an error."""
        if self.exit_status == 1 or self.check_fails or any(result.kernel_is_wrong for result in self.results):
            return 1
        rejected = any(result.status is Status.REJECTED for result in self.results)
        unverified = any(result.status is Status.OK and not result.verified for result in self.results)
        stopped_short = any(isinstance(result.reason, PtxUndecided) for result in self.results)
        undecided = self.judged and (unverified or stopped_short or self.check_undecided)
        return 2 if self.partial or rejected or undecided else self.exit_status


@dataclass(frozen=True)
class RecordedFailure:
    """What passlab's JSON remembers of a result."""

    status: Status
    guilty: str | None
    message: str | None
    symptom: Symptom | None
    checked_through: Depth | None

    @property
    def signature(self) -> Signature:
        return signature(self.status, self.guilty, self.symptom)
