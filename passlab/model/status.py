"""The seven statuses, and how far a cell can be checked."""

from __future__ import annotations

import enum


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

    @property
    def is_bug(self) -> bool:
        """A kernel that is too large for its GPU is a fault, but there is nothing in it to reduce or report."""
        return self.is_fault and self is not Status.OUT_OF_RESOURCES

    @property
    def shows_in_running(self) -> bool:
        return self in (Status.WRONG_RESULT, Status.GPU_FAULT)


class Depth(str, enum.Enum):
    """The last stage whose results were judged. They stand in the order of compilation."""

    TTGIR = "ttgir"
    PTX = "ptx"
    BINARY = "binary"

    def reaches(self, other: Depth) -> bool:
        stages = list(Depth)
        return stages.index(self) >= stages.index(other)
