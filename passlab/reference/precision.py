"""Keeps track of how far a correct GPU result may be from the reference's.

While every float operation is exact, or is a conversion that rounds in one defined way, the two must be equal. Once one
is not, the GPU may fuse it, reorder it or approximate it. From then on a value may land on either side of each later
rounding, so the tolerance is a few steps of the coarsest type rounded to, plus the error of the longest sum.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from passlab.reference.numbers import Array

# The distance from 1 to the next value.
STEPS = {
    "f64": 2.0**-52,
    "f32": 2.0**-23,
    "tf32": 2.0**-10,
    "f16": 2.0**-10,
    "bf16": 2.0**-7,
    "f8E4M3": 2.0**-3,
    "f8E5M2": 2.0**-2,
}
_ROUNDINGS = 4  # Steps of the coarsest type.
_APPROXIMATIONS = 64  # Steps of the working type, for exp, division and the like; and a sum of n terms adds 8 sqrt(n).


def step_of(element: str) -> float:
    return STEPS[element[:6] if element.startswith("f8") else element]


@dataclass
class Precision:
    """With `noise`, each inexact result is disturbed as much as a GPU might, to see how much that matters."""

    noise: np.random.Generator | None = None
    coarsest: str | None = None  # None while all is exact.
    longest: int = 1
    _working: float = field(default=0.0, repr=False)

    @property
    def exact(self) -> bool:
        return self.coarsest is None

    def lose(self, element: str, terms: int = 1) -> None:
        if self.coarsest is None or step_of(element) > step_of(self.coarsest):
            self.coarsest = element
        self.longest = max(self.longest, terms)
        self._working = max(self._working, min(step_of(element), STEPS["f32"]))

    def round_to(self, element: str) -> None:
        if not self.exact:
            self.lose(element)

    def disturb(self, values: Array, element: str = "f32", terms: int = 1) -> Array:
        if self.noise is None or self.exact:
            return values
        size = max(step_of(element), 2 * STEPS["f64" if values.dtype == np.float64 else "f32"]) * math.sqrt(terms)
        return (values * (1 + size * self.noise.uniform(-1, 1, values.shape))).astype(values.dtype)

    @property
    def tolerance(self) -> float:
        if self.coarsest is None:
            return 0.0
        return _ROUNDINGS * step_of(self.coarsest) + (_APPROXIMATIONS + 8 * math.sqrt(self.longest)) * self._working


def grain(values: Array) -> float:
    """The largest power of two that divides every value; 0 if one is not finite."""
    if not np.isfinite(values).all():
        return 0.0
    fractions, exponents = np.frexp(values[values != 0].astype(np.float64))
    mantissas = (fractions * 2.0**53).astype(np.int64)
    return float(np.min(np.ldexp((mantissas & -mantissas).astype(np.float64), exponents - 53), initial=2.0**100))


def sums_exactly(unit: float, largest: float, element: str) -> bool:
    """Whether multiples of `unit` add up without rounding in any order, given a bound on their absolute sum."""
    return largest * step_of(element) < unit
