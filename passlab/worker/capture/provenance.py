"""Where a value of the script's comes from, if from anything but torch's own computation."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass

from passlab.model.launch import SKIPPED, is_computed


@dataclass(frozen=True)
class Provenance:
    origins: frozenset[str] = frozenset()  # The launches and skipped operations behind it; see `Buffer.origins`.
    rounding: float = 0.0  # How far, relatively, a GPU's result may lie from what the reference filled in.
    reworked: bool = False  # torch has computed with it since, so that rounding may have grown by any factor.
    # Where it is the outcome of comparing an output with something: whether those differ by more than rounding.
    differs: bool | None = None
    unwritten: bool = False  # Part of it is, or is computed from, what was left unwritten of a `torch.empty` tensor.

    def __bool__(self) -> bool:
        return bool(self.origins)

    def __or__(self, other: Provenance) -> Provenance:
        compared = [each.differs for each in (self, other) if each.differs is not None]
        return Provenance(
            self.origins | other.origins,
            max(self.rounding, other.rounding),
            self.reworked or other.reworked,
            any(compared) if compared else None,
            self.unwritten or other.unwritten,
        )

    @property
    def made_up(self) -> frozenset[str]:
        return frozenset(origin for origin in self.origins if not is_computed(origin))

    @property
    def convicts(self) -> bool:
        """Whether a check that fails on this value would fail however a GPU rounded."""
        return self.rounding == 0 if self.differs is None else self.differs


NOT_COMPUTED = Provenance(frozenset({SKIPPED}))  # With no launch to name as its origin.


def merged(parts: Iterable[Provenance]) -> Provenance:
    return functools.reduce(operator.or_, parts, Provenance())
