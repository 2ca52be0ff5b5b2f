"""The architectures that kernels are compiled for, and the devices that have them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from passlab.model.codec import Bare, misfit
from passlab.model.errors import InternalError

BACKENDS = ("cuda", "hip")
AMD_PROCESSOR = r"gfx(?:9|1\d)\d[0-9a-f]"
MAX_THREADS = 1024
MAX_GRID = (2**31 - 1, 65535, 65535)
REGISTERS = 65536  # Of a multiprocessor, and so the most for a block.
CLOCK_KHZ, MEMORY_CLOCK_KHZ, MEMORY_BUS_BITS = 1410000, 1593000, 5120  # An A100's, which stand for every card's.


@dataclass(frozen=True, order=True)
class Target(Bare):
    """An architecture, in the terms of Triton's `GPUTarget`. It is stored as its `processor`."""

    backend: str  # "cuda" or "hip".
    processor: int | str  # NVIDIA's compute capability, such as 90, or AMD's name, such as "gfx942".

    @classmethod
    def sm(cls, capability: int) -> Target:
        return cls("cuda", capability)

    @classmethod
    def named_in_ir(cls, text: str) -> Target | None:
        """From `cuda:90` or `hip:gfx942`. None for any other backend."""
        if nvidias := re.fullmatch(r"cuda:(\d+)", text):
            return cls.sm(int(nvidias[1]))
        amds = re.fullmatch(rf"hip:({AMD_PROCESSOR})(?::.*)?", text)
        return cls("hip", amds[1]) if amds else None

    def __str__(self) -> str:
        return f"sm_{self.processor}" if self.backend == "cuda" else str(self.processor)

    @property
    def capability(self) -> int:
        """For code that is particular to NVIDIA, which so fails loudly on any other target."""
        if not isinstance(self.processor, int):
            raise InternalError(f"{self} has no compute capability")
        return self.processor

    @property
    def is_amd(self) -> bool:
        return self.backend == "hip"

    @property
    def generation(self) -> tuple[int, int]:
        """What torch calls a device's capability, on ROCm too."""
        if self.is_amd:
            return int(str(self.processor)[3:-2]), int(str(self.processor)[-2], 16)
        return divmod(self.capability, 10)

    def is_since(self, capability: int) -> bool:
        """Whether it is NVIDIA's, and at least so new."""
        return self.backend == "cuda" and self.capability >= capability

    @property
    def assembly_stage(self) -> str:
        return "amdgcn" if self.is_amd else "ptx"

    @property
    def binary_stage(self) -> str:
        return "hsaco" if self.is_amd else "cubin"

    @property
    def usual_stages(self) -> int:
        """The default of `num_stages`."""
        return 2 if self.is_amd else 3

    @property
    def warp_size(self) -> int:
        return 64 if str(self.processor).startswith("gfx9") else 32

    def to_json(self) -> int | str:
        return self.processor

    @classmethod
    def from_json(cls, data: object) -> Target:
        if type(data) is int:
            return cls.sm(data)
        if isinstance(data, str) and re.fullmatch(r"gfx[0-9a-f]+", data):
            return cls("hip", data)
        raise misfit(cls, data)


SM_80, SM_90 = Target.sm(80), Target.sm(90)
DEFAULT_ARCHS = (SM_80, SM_90)


@dataclass(frozen=True)
class Device:
    """A GPU: the real one, or the one that a script is told it has."""

    arch: Target
    name: str
    multiprocessors: int
    shared_bytes: int | None  # The most that one block may use; None where passlab does not know.
    memory_bytes: int = 80 << 30


def threads_per_multiprocessor(arch: Target) -> int:
    return 1024 if arch.processor == 75 else 1536 if arch.processor in (86, 87, 89, 110, 120, 121) else 2048


def grid_limits(arch: Target, threads: int) -> tuple[int, ...]:
    """HIP counts a grid in threads, of which each axis may have 32 bits' worth."""
    return ((2**32 - 1) // threads, MAX_GRID[0], MAX_GRID[0]) if arch.is_amd else MAX_GRID


def tensor_memory_columns(arch: Target) -> int:
    return 576 if arch.processor == 107 else 512


def threads_that_fit(registers: int) -> int:
    """The largest block for a kernel with so many registers. They are given out in eights, to warps in fours."""
    per_thread = max(-(-registers // 8) * 8, 8)
    return min(REGISTERS // (per_thread * 128) * 128, MAX_THREADS)


def is_emulated(arch: Target) -> bool:
    """The cards between Ampere and Hopper, and Blackwell's small ones, have no tensor memory."""
    return arch.backend == "cuda" and (SM_80 <= arch <= SM_90 or arch.capability in (120, 121))


def is_confirmed(arch: Target) -> bool:
    """Whether passlab's verdicts for it have been held against a GPU. Hopper runs older cards' PTX."""
    return arch.backend == "cuda" and arch <= SM_90


def route(code: Target, device: Target) -> str | None:
    """How code runs on a device: `native`, through its `ptx`, or not at all."""
    if code == device:
        return "native"
    if {code.backend, device.backend} != {"cuda"}:
        return None
    # From sm_90 on Triton targets the `a` variants, which fit no other GPU.
    if code >= SM_90 or code > device:
        return None
    same_generation = code.capability // 10 == device.capability // 10
    return "native" if same_generation else "ptx"
