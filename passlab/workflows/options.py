"""The options that commands share, from their text to what they mean. The command line and the API both use it."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

from passlab.model.errors import PasslabError
from passlab.model.jobs import OPTIONAL_PASSES, Limits, Policy
from passlab.model.target import Target
from passlab.session.axes import Axes
from passlab.session.session import Subject
from passlab.toolchain.releases import resolve

T = TypeVar("T")
_LEAST_SCRIPT_SECONDS = 15.0  # Importing a kernel library takes several, however short a compile is allowed to be.


def several(item: Callable[[str], T]) -> Callable[[str], list[T]]:
    def parse(text: str) -> list[T]:
        if not (parts := [part.strip() for part in text.split(",") if part.strip()]):
            raise argparse.ArgumentTypeError("give at least one value")
        return [item(part) for part in parts]

    return parse


def count(text: str, least: int = 1, limit: int = 1 << 31) -> int:
    if not (text.isascii() and text.isdigit() and least <= int(text) < limit):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
    return int(text)


def amount(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < 1e9:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return value


def warp_count(text: str) -> int:
    if (warps := count(text)) not in (1, 2, 4, 8, 16, 32):
        raise argparse.ArgumentTypeError(f"num_warps must be a power of two from 1 to 32, not {warps}")
    return warps


def stage_count(text: str) -> int:
    return count(text, least=0)


def optional_pass(name: str) -> str:
    if name not in OPTIONAL_PASSES:
        raise argparse.ArgumentTypeError(f"{name!r} cannot be left out; these can: {', '.join(OPTIONAL_PASSES)}")
    return name


def make_axes(
    triton: Sequence[str],
    archs: Sequence[Target],
    warps: Sequence[int] = (),
    stages: Sequence[int] = (),
    policy: Policy = Policy(),
) -> Axes:
    return Axes(
        tuple(resolve(triton)),
        tuple(dict.fromkeys(archs)),
        tuple(dict.fromkeys(warps)),
        tuple(dict.fromkeys(stages)),
        policy,
        skip_unavailable="all" in triton,
    )


def make_limits(jobs: int | None, timeout: float | None, script_timeout: float | None, memory: float | None) -> Limits:
    """`memory` is in gigabytes."""
    usual = Limits()
    script_seconds = max(timeout, _LEAST_SCRIPT_SECONDS) if timeout else usual.script_seconds
    return Limits(
        jobs=jobs or usual.jobs,
        compile_seconds=timeout or usual.compile_seconds,
        script_seconds=script_timeout or script_seconds,
        memory_bytes=int(memory * 2**30) if memory else usual.memory_bytes,
    )


def require_inputs(subject: Subject, flag: str) -> None:
    if not subject.can_run:
        raise PasslabError(f"{flag} needs a script: IR has no inputs to run on, unless it is a file with a CALL line")


def require_launchable(axes: Axes) -> None:
    if axes.archs and all(arch.is_amd for arch in axes.archs):
        raise PasslabError("--bundle is for `passlab run`, which launches only NVIDIA's binaries")
