"""The work that the parent gives to workers."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from passlab.model.compiled import Binary
from passlab.model.emulation import Emulation
from passlab.model.flags import OptFlags
from passlab.model.launch import Call, Parameter
from passlab.model.obstacles import Fault, Obstacle
from passlab.model.target import Device, Target

MODULE_FLAG = "-m "  # Starts the name of a subject that is a module.
ASSEMBLY_STAGES, BINARY_STAGES = ("ptx", "amdgcn"), ("cubin", "hsaco")  # NVIDIA's and AMD's.
STAGES = ("ttir", "ttgir", "llir", *ASSEMBLY_STAGES, *BINARY_STAGES)
# Passes that only make code faster. The pipeline is complete without any one of them.
OPTIONAL_PASSES = (
    "tritongpu-optimize-thread-locality",
    "tritongpu-fuse-nested-loops",
    "triton-combine",
    "triton-reorder-broadcast",
    "triton-loop-unroll",
    "tritongpu-combine-tensor-select-and-if",
    "tritongpu-optimize-accumulator-init",
    "tritongpu-reorder-instructions",
    "tritonamdgpu-reorder-instructions",
    "tritonamdgpu-move-up-prologue-loads",
    "tritonamdgpu-fold-true-cmpi",
    "tritonamdgpu-prepare-if-combining",
    "tritonamdgpu-hoist-layout-conversions",
    "tritonamdgpu-sink-layout-conversions",
    "tritonamdgpu-optimize-epilogue",
    "tritonamdgpu-optimize-buffer-op-ptr",
    "tritonamdgpu-in-thread-transpose",
    "tritonamdgpu-block-pingpong",
    "tritonamdgpu-canonicalize-pointers",
    "tritonamdgpu-convert-buffer-ops",
    "tritonamdgpu-optimize-dot-operands",
    "tritongpu-prefetch",
    "nvgpu-warp-specialization",
    "tritongpu-optimize-dot-operands",
    "tritongpu-pipeline",
    "tritonamdgpu-stream-pipeline",
    "tritonamdgpu-stream-pipeline-v2",
    "tritonamdgpu-pipeline",
    "tritongpu-coalesce",
    "tritongpu-remove-layout-conversions",
    "tritongpu-accelerate-matmul",
    "tritonamdgpu-accelerate-matmul",
)  # Roughly from the cheapest to lose to the dearest.


@dataclass(frozen=True)
class Policy:
    """How a compile departs from the release's own."""

    patch: bool = False
    skip: tuple[str, ...] = ()

    def __or__(self, other: Policy) -> Policy:
        return Policy(self.patch or other.patch, tuple(sorted({*self.skip, *other.skip})))


@dataclass(frozen=True)
class Script:
    path: str  # Or the name of a module.
    arguments: tuple[str, ...] = ()
    is_module: bool = False
    home: str | None = None  # The user's file that it was written out from, beside which it imports.


@dataclass(frozen=True)
class CaptureJob:
    script: Script
    device: Device
    keep_bytes: int = 0  # Keep the contents of a call's buffers if together they are no larger.
    checking: bool = False  # Keep the contents of integer tensors, and go on past bad autotune keys.
    fill: bool = False  # Ask the parent for the outputs of each call.
    live: bool = False  # Run on the real GPU.
    pick: int = 0  # In a live run, each autotuner chooses the config at this position among those that work.
    hang_seconds: float = 60.0
    meeting: str | None = None  # Where the script's children find the parent; see `model.meeting`.
    site: str | None = None  # The folder of the release, for those children, if it is not Python's own.
    inductor_folder: str | None = None  # For the code that torch.compile writes, whose lines results name.


@dataclass(frozen=True)
class ExecJob:
    """For each process under `passlab exec`."""

    device: Device
    inductor_folder: str


class Tracing(Enum):
    """How far a compile reports the IR after each pass."""

    NONE = auto()
    THROUGH_THE_LOWERING = auto()  # From there on the IR is many times as long.
    ALL = auto()


@dataclass(frozen=True)
class CompileJob:
    """Compiles a captured launch, or IR text."""

    arch: Target
    launch: str | None = None
    ir: str | None = None  # A blob name.
    ir_name: str = "input.mlir"  # What diagnostics call that text.
    first_stage: str = "ttir"  # For IR: the first stage to make from it.
    passes: tuple[str, ...] = ()  # For IR: run these flags and nothing else.
    options: dict[str, Any] = field(default_factory=dict)  # Replace the launch's own.
    environment: dict[str, str] = field(default_factory=dict)
    policy: Policy = Policy()
    last_stage: str | None = None
    keep: tuple[str, ...] = ()  # Stages whose output is wanted; also "frontend" and "passes".
    measure: bool = False  # Count registers, and keep the lowering pass's input as "allocated".
    tracing: Tracing = Tracing.NONE
    facts: bool = False  # Report what the front end makes of each expression.
    marks: bool = False  # Tie each op to its expression.
    generic: bool = False  # Give MLIR in its generic form.
    input_of: int | None = None  # Report the IR that enters the step with this index.
    last_step: int | None = None  # Stop once the step with this index has passed.
    share: bool = False  # Ask the parent whether the same TTGIR was lowered before.
    whole: bool = False  # Run each stage in one go, with no policy. That is faster, but a failure names no pass.
    memory_bytes: int = 8 << 30


@dataclass(frozen=True)
class ReplayJob:
    binary: Binary
    arch: Target
    parameters: tuple[Parameter, ...]
    call: Call
    repeats: int
    hang_seconds: float
    margins: bool = True  # Off under compute-sanitizer, which must see an access just outside a buffer.
    programs: tuple[int, ...] | None = None  # For the emulator: run only these,
    share_of_work: float = 1.0  # and spend only this much of what a call may take, before it leaves programs out.
    feeds: str | None = None  # For PTX with taps, a blob of what they put in. Hazards are then not looked for.
    timed: bool = False  # Time each of the repeats, which then run on the same buffers, and keep no outputs.
    prints: bool = False  # Keep what the kernel prints.
    windows: tuple[int | None, ...] = ()  # For each buffer, where the program has been told that it lies, if it has.


@dataclass(frozen=True)
class EmulateJob:
    replay: ReplayJob
    memory_bytes: int
    blobs: str | None = None  # Their folder, if it is not the lab's.


@dataclass(frozen=True)
class Replayed:
    outputs: tuple[str, ...] = ()  # Each buffer's contents after the first run.
    steady: bool = True  # Every run left the same bytes.
    fault: Fault | None = None
    not_run: Obstacle | None = None
    emulation: Emulation | None = None
    microseconds: tuple[float, ...] = ()


@dataclass(frozen=True)
class ExtractJob:
    """Writes a captured launch out as a `Program`."""

    launch: str
    arch: Target


class Product(Enum):
    """What is printed of a module once its passes have run."""

    MLIR = auto()
    LLVM_IR = auto()
    LAYOUT = auto()  # Of the argument of its one function, by element,
    LAYOUT_BY_THREAD = auto()  # or as the hardware holds it.


@dataclass(frozen=True)
class OptJob:
    """Runs passes on IR text, as triton-opt does."""

    ir: str  # A blob name.
    ir_name: str
    flags: OptFlags
    memory_bytes: int
    product: Product = Product.MLIR
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Limits:
    jobs: int = field(default_factory=lambda: len(os.sched_getaffinity(0)))
    compile_seconds: float = 120.0
    script_seconds: float = 60.0
    memory_bytes: int = 8 << 30
    run_seconds: float | None = None  # For a replayed call, if not as long as for a compile.

    @property
    def hang_seconds(self) -> float:
        return self.run_seconds or self.compile_seconds
