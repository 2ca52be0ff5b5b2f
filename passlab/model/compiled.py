"""What a compile goes through, and what it makes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from passlab.model.defects import KnownDefect
from passlab.model.launch import Location
from passlab.model.worded import Worded

LOWERING_PASS = "convert-triton-gpu-to-llvm"  # In blame for a wrong run it stands for the whole lowering.
LOWERING_PASSES = (LOWERING_PASS, "convert-triton-amdgpu-to-llvm")
DISABLE_PTXAS_OPT, USE_BUFFER_OPS = "DISABLE_PTXAS_OPT", "AMDGCN_USE_BUFFER_OPS"  # Variables of Triton's.


@dataclass(frozen=True)
class Step:
    """A part of the compiler: an MLIR pass, or the work around the passes."""

    stage: str  # frontend, or one of `jobs.STAGES`: what was being made.
    index: int  # Counts the steps of one compile.
    name: str | None = None  # A pass's upstream flag name.
    flag: str | None = None  # The same with its options, as triton-opt takes it.

    def __str__(self) -> str:
        return self.name or _WORK.get(self.stage, f"the {self.stage} stage")


_WORK = {
    "frontend": "the Python front end",
    "parse": "the IR parser",
    "llir": "the translation to LLVM IR or LLVM's optimiser",
    "ptx": "LLVM's code generator",
    "cubin": "ptxas",
    "amdgcn": "LLVM's code generator",
    "hsaco": "LLVM's assembler and linker",
}


@dataclass(frozen=True)
class Snapshot:
    step: Step
    blob: str  # What that step made.


@dataclass(frozen=True)
class Usage:
    """As Triton's `n_regs` and `n_spills` count."""

    registers: int
    spills: int


@dataclass(frozen=True)
class Alternative:
    """The same PTX, assembled in another way."""

    name: str
    setting: str  # What makes Triton do so.
    cubin: str

    @property
    def is_unoptimised(self) -> bool:
        return self.setting == f"{DISABLE_PTXAS_OPT}=1"


@dataclass(frozen=True)
class Binary:
    """A compiled kernel, and what launching it takes."""

    name: str
    cubin: str  # Blob names. For AMD they are those of the hsaco, if it could be linked, and of the amdgcn.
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
    registers: int | None = None  # For each thread. They are counted only where they may not fit.
    tensor_memory: int = 0  # Columns.
    profile_scratch: int = 0  # Bytes for each block of an instrumented kernel.
    dependent_launch: bool = False  # Triton's `launch_pdl`.
    ptxas_flags: tuple[str, ...] = ()  # Those that Triton or the script adds, beyond target and debugging.
    ptxas_variable: str = "TRITON_PTXAS_PATH"  # What makes this release take another ptxas for this target.
    # For judging a run: the front end's IR and the final TTGIR in generic form, and the assembler.
    reference: str | None = None
    ttgir: str | None = None
    ptxas: str | None = None
    ptxas_path: str | None = None
    alternatives: tuple[Alternative, ...] = ()
    usage: Usage | None = None

    @property
    def blobs(self) -> tuple[str, ...]:
        own = (self.cubin, self.ptx, self.ttir, self.reference, self.ttgir)
        return (*filter(None, own), *(each.cubin for each in self.alternatives))


@dataclass(frozen=True)
class Diagnosis:
    """A known defect of the release, found in a cell's IR by the patch for it."""

    patch: str
    reason: KnownDefect | Worded
    location: Location | None
    silent: bool  # It compiles, to wrong code.
    mended: bool
