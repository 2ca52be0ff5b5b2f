"""What passlab knows about NVIDIA architectures. An architecture is its compute capability, such as 90."""

from __future__ import annotations

import re
from dataclasses import dataclass

from passlab.model.errors import PasslabError

DEFAULT_ARCHS = (80, 90)
OLDEST = 70
MAX_THREADS = 1024


@dataclass(frozen=True)
class Device:
    """A GPU: the real one, or the one that a script is told it has."""

    arch: int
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


def typical_device(arch: int) -> Device:
    if arch not in _TYPICAL:
        return Device(arch, f"NVIDIA sm_{arch}", 132, None)
    name, multiprocessors, shared_kib = _TYPICAL[arch]
    return Device(arch, name, multiprocessors, shared_kib * 1024)


def parse_arch(text: str) -> int:
    match = re.fullmatch(r"(?:sm_?)?(\d{2,3})a?", text.strip().lower())
    if not match:
        raise PasslabError(f"unknown architecture {text!r}: name an NVIDIA one, such as sm_80 or sm_90")
    if int(match[1]) < OLDEST:
        raise PasslabError(f"unknown architecture {text!r}: Triton 3 needs sm_{OLDEST} or later")
    return int(match[1])


def route(arch: int, device: int) -> str | None:
    """How code for `arch` runs on a GPU: `native`, through its `ptx`, or not at all."""
    if arch == device or (arch < 90 and arch // 10 == device // 10 and arch < device):
        return "native"
    # From sm_90 on Triton targets the `a` variants, whose PTX fits no later GPU.
    return "ptx" if arch < min(device, 90) else None
