"""The op of the final TTGIR whose lowering is wrong, and what that lowering does."""

from __future__ import annotations

from dataclasses import dataclass

from passlab.model.launch import Location


@dataclass(frozen=True)
class GuiltyOp:
    name: str
    location: Location | None
