"""What the hooks into torch.compile need of the command that they serve."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass


class TorchTooOld(Exception):
    pass


@dataclass(frozen=True)
class Observer:
    cache: str  # The folder for the code that Inductor writes.
    on_graph: Callable[[], None]
    on_eager: Callable[[BaseException], None]  # A graph runs eagerly, because of that error.
