"""What became of each cell."""

from __future__ import annotations

import enum
import re
from dataclasses import dataclass
from typing import Any

from passlab.model.launch import Launch, Location
from passlab.model.target import Target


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
class Release:
    version: str
    python: str | None = None  # Set where the user named another Python.

    def __str__(self) -> str:
        return f"{self.version} ({self.python})" if self.python else self.version

    @property
    def order(self) -> tuple[bool, tuple[int, ...]]:
        return self.python is not None, version_tuple(self.version)


CellKey = tuple[Release, Target, str, int | None, int | None]


def version_tuple(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version)[:3])


@dataclass(frozen=True)
class Cell:
    """One launch, for one release, architecture and set of options."""

    release: Release
    arch: Target
    launch: Launch | None  # None where the script failed before any launch.
    num_warps: int | None = None
    num_stages: int | None = None

    @property
    def kernel(self) -> str | None:
        return self.launch.kernel if self.launch else None

    @property
    def key(self) -> CellKey:
        return self.release, self.arch, self.launch.source_key if self.launch else "", self.num_warps, self.num_stages

    def __str__(self) -> str:
        return f"{self.release}, {self.arch}, {self.num_warps} warps, {self.num_stages} stages"


@dataclass(frozen=True)
class Step:
    """A part of the compiler: an MLIR pass, or the work around the passes."""

    stage: str  # frontend, ttir, ttgir, llir, ptx or cubin: what was being made.
    index: int  # Counts the steps of one compile.
    name: str | None = None  # A pass's upstream flag name.
    flag: str | None = None  # The same with its options, as triton-opt takes it.

    def __str__(self) -> str:
        return self.name or _WORK.get(self.stage, f"the {self.stage} stage")


_WORK = {
    "frontend": "the Python front end",
    "parse": "the IR parser",
    "llir": "LLVM's optimiser",
    "ptx": "LLVM's code generator",
    "cubin": "ptxas",
}


@dataclass(frozen=True)
class Alternative:
    """The same PTX, assembled in another way."""

    name: str
    setting: str  # What makes Triton do so.
    cubin: str


@dataclass(frozen=True)
class Binary:
    """A compiled kernel, and what launching it takes."""

    name: str
    cubin: str  # Blob names.
    ptx: str
    threads: int
    shared: int
    cluster: tuple[int, ...] = (1, 1, 1)
    scratch: int = 0  # Bytes of global memory for each block.
    cooperative: bool = False
    tensor_maps: tuple[dict[str, Any], ...] = ()  # One for each descriptor argument, where the binary takes TMA maps.
    descriptor_flags: int = 0  # How many booleans follow a descriptor that is passed as plain values.
    ttir: str | None = None  # Blob name of the IR that the front end made.
    fuses: bool = True  # Whether ptxas may fuse multiplies and adds.
    # For judging a run: the front end's IR and the final TTGIR in generic form, and the assembler.
    reference: str | None = None
    ttgir: str | None = None
    ptxas: str | None = None
    ptxas_path: str | None = None
    alternatives: tuple[Alternative, ...] = ()

    @property
    def blobs(self) -> tuple[str, ...]:
        return tuple(
            filter(
                None,
                (
                    self.cubin,
                    self.ptx,
                    self.ttir,
                    self.reference,
                    self.ttgir,
                    *(each.cubin for each in self.alternatives),
                ),
            )
        )


@dataclass(frozen=True)
class Diagnosis:
    """A known defect of the release, found in a cell's IR by the patch for it."""

    patch: str
    reason: str
    location: Location | None
    silent: bool  # It compiles, to wrong code.
    mended: bool


@dataclass(frozen=True)
class WrongElements:
    argument: str
    index: tuple[int, ...]  # Of the first.
    found: float
    expected: float
    picture: tuple[str, ...] = ()  # Where they lie.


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
