"""The architectures that kernels are compiled for, and the devices that have them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from passlab.model.codec import Bare, misfit
from passlab.model.errors import InternalError, PasslabError

_OLDEST = 70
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

    def __str__(self) -> str:
        return f"sm_{self.processor}" if self.backend == "cuda" else str(self.processor)

    @property
    def capability(self) -> int:
        """For code that is particular to NVIDIA, which so fails loudly on any other target."""
        if not isinstance(self.processor, int):
            raise InternalError(f"{self} has no compute capability")
        return self.processor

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


_TYPICAL = {
    70: ("Tesla V100-SXM2-32GB", 80, 96),
    72: ("Xavier", 8, 96),
    75: ("Tesla T4", 40, 64),
    80: ("NVIDIA A100-SXM4-80GB", 108, 163),
    86: ("NVIDIA A10", 72, 99),
    87: ("Orin", 16, 163),
    89: ("NVIDIA L40S", 142, 99),
    90: ("NVIDIA H100 80GB HBM3", 132, 227),
    100: ("NVIDIA B200", 148, 227),
    103: ("NVIDIA B300", 148, 227),
    110: ("NVIDIA Thor", 20, 227),
    120: ("NVIDIA GeForce RTX 5090", 170, 99),
    121: ("NVIDIA GB10", 48, 99),
}


def typical_device(arch: Target) -> Device:
    if arch.capability not in _TYPICAL:
        return Device(arch, f"NVIDIA {arch}", 132, None)
    name, multiprocessors, shared_kib = _TYPICAL[arch.capability]
    return Device(arch, name, multiprocessors, shared_kib * 1024)


def threads_per_multiprocessor(arch: Target) -> int:
    return 1024 if arch.capability == 75 else 1536 if arch.capability in (86, 87, 89, 110, 120, 121) else 2048


def tensor_memory_columns(arch: Target) -> int:
    return 576 if arch.capability == 107 else 512


def threads_that_fit(registers: int) -> int:
    """The largest block for a kernel with so many registers. They are given out in eights, to warps in fours."""
    per_thread = max(-(-registers // 8) * 8, 8)
    return min(REGISTERS // (per_thread * 128) * 128, MAX_THREADS)


def parse_arch(text: str) -> Target:
    match = re.fullmatch(r"(?:sm_?)?(\d{2,3})a?", text.strip().lower())
    if not match:
        raise PasslabError(f"unknown architecture {text!r}: name an NVIDIA one, such as sm_80 or sm_90")
    if int(match[1]) < _OLDEST:
        raise PasslabError(f"unknown architecture {text!r}: Triton 3 needs sm_{_OLDEST} or later")
    return Target.sm(int(match[1]))


def is_emulated(arch: Target) -> bool:
    """The cards between Ampere and Hopper have no instructions of their own that Triton uses."""
    return arch.backend == "cuda" and SM_80 <= arch <= SM_90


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
