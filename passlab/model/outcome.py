"""What became of each cell."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass

from passlab.model.cell import Cell
from passlab.model.compiled import Binary, Diagnosis, Step
from passlab.model.difference import WrongElements
from passlab.model.launch import Location


class Status(str, enum.Enum):
    OK = "ok"
    REJECTED = "rejected"
    COMPILER_FAILURE = "compiler_failure"
    TIMEOUT = "timeout"
    OUT_OF_RESOURCES = "out_of_resources"
    WRONG_RESULT = "wrong_result"
    GPU_FAULT = "gpu_fault"

    @property
    def is_fault(self) -> bool:
        return self not in (Status.OK, Status.REJECTED)


@dataclass(frozen=True)
class Result:
    cell: Cell
    status: Status
    message: str | None = None
    guilty: str | None = None  # The pass's flag name, or "ptxas".
    location: Location | None = None
    step: Step | None = None  # Where compiling stopped.
    ending: str | None = None  # A signal's name, "exception" or "timeout".
    confirmed: bool | None = None  # Whether the guilty pass fails alone on its input.
    log: str | None = None  # What the compiler printed, shortened.
    saved_ir: str | None = None  # The path of the guilty pass's input.
    saved_output: str | None = None  # And of its output, for a wrong result.
    error: WrongElements | None = None
    diagnoses: tuple[Diagnosis, ...] = ()
    binary: Binary | None = None
    ran: bool = False
    route: str | None = None  # "native" or "ptx".
    verified: bool | None = None
    reason: str | None = "not run"  # How results were judged, or why they were not.

    @property
    def signature(self) -> tuple[Status, str | None, str]:
        """Two failures are the same if these agree."""
        return signature(self.status, self.guilty, self.message)


def signature(status: Status, guilty: str | None, message: str | None) -> tuple[Status, str | None, str]:
    """What a run computed, and where it was called, vary with the case; who is to blame and the CUDA error do not."""
    if status is Status.WRONG_RESULT:
        return status, guilty, "" if guilty else re.split(r"[:;,]| at | with |\d", message or "")[0]
    return (
        status,
        guilty,
        normalise(re.split(r" \(|, in the call", message or "")[0] if status is Status.GPU_FAULT else message or ""),
    )


def normalise(message: str) -> str:
    """Drops what changes with the size and spelling of a case: types, value names, numbers and spacing."""
    text = re.sub(r"'(?:tensor<|vector<|!|[if]\d|bf16)[^']*'", "'T'", message)
    text = re.sub(r"(?:tensor|vector|![\w.]+|#[\w.]+)<.*>", "T", text)
    text = re.sub(r"%\w+|\b0x[0-9a-f]+\b|(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?", "N", text)
    text = re.sub(r"N(?:, N)+", "N", text)
    return " ".join(text.split())


@dataclass(frozen=True)
class Sweep:
    """All that one run of `repro` or `run` found."""

    subject: str
    results: tuple[Result, ...]
    notes: tuple[str, ...] = ()
    partial: bool = False  # The script ended early, so launches may be missing.
    interrupted: bool = False
    gpu: str | None = None
    arguments: tuple[str, ...] = ()
    generated: bool = False  # Its launches are a campaign's programs, and `subject` is that campaign's folder.

    @property
    def exit_status(self) -> int:
        if any(result.status.is_fault for result in self.results):
            return 1
        compiled = any(result.status is Status.OK for result in self.results)
        return 0 if compiled and not self.interrupted else 2
