"""Raises what Triton would for a kernel that it refuses, where the script is ready for that and has a way to go on.

Elsewhere a refused launch raises nothing, so that the script's later launches are seen too.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable

from passlab.model.messages import Built
from passlab.model.problems import Excess, TooManyRegisters, TooManyThreads, TooMuchSharedMemory, TooMuchTensorMemory
from passlab.model.resources import excess
from passlab.model.target import Target
from passlab.worker.capture import flow

_RESOURCES = {TooMuchSharedMemory: "shared memory", TooMuchTensorMemory: "tensor memory", TooManyThreads: "threads"}


def is_awaited(exception: type[BaseException]) -> bool:
    return flow.awaits(sys._getframe(1), exception)


def raise_if_awaited(build: Callable[[], Built], arch: Target) -> None:
    from triton.compiler.errors import CompilationError
    from triton.runtime.errors import OutOfResources

    if is_awaited(OutOfResources) and (binary := build().binary) and (over := excess(arch, binary)):
        raise out_of_resources(over)
    if is_awaited(CompilationError) and not build().stages:
        raise CompilationError(None, ast.Pass(), build().exception)


def host_pointer(position: int) -> Exception:
    return ValueError(f"Pointer argument (at {position}) cannot be accessed from Triton (cpu tensor?)")


def out_of_resources(over: Excess) -> Exception:
    from triton.runtime.errors import OutOfResources

    return OutOfResources(*_needs(over))


def _needs(over: Excess) -> tuple[int, int, str]:
    if isinstance(over, TooManyRegisters):
        return over.threads, over.limit, "threads"
    return over.needed, over.limit, _RESOURCES[type(over)]
