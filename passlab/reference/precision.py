"""What is known, for a whole value, about the roundings that it has been through.

While every float operation behind a value is exact, or is a conversion that rounds in one defined way, it has one right
answer. Once one is not, the GPU may fuse it, reorder it or approximate it. The value may then land on either side of
each later rounding, so a good result is within a few steps of the coarsest type, plus the error of the longest sum.
"""

from __future__ import annotations

import dataclasses
import functools
import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from passlab.model.doubts import Liberty
from passlab.reference.numbers import Array, stored_dtype

# The distance from 1 to the next value. For a dot that splits its operands, it is the error of one product.
STEPS = {
    "f64": 2.0**-52,
    "f32": 2.0**-23,
    "bf16x6": 2.0**-21,
    "tf32x3": 2.0**-19,
    "bf16x3": 2.0**-15,
    "tf32": 2.0**-10,
    "f16": 2.0**-10,
    "bf16": 2.0**-7,
    "f8E4M3": 2.0**-3,
    "f8E5M2": 2.0**-2,
}
_ROUNDINGS = 4  # Steps of the coarsest type.
_APPROXIMATIONS = 64  # Steps of the working type, for exp, division and the like.


def step_of(element: str | None) -> float:
    if element is None:
        return 0.0
    return STEPS[element[:6] if element.startswith("f8") else element]


@functools.cache
def largest_of(element: str) -> float:
    return float(ml_dtypes.finfo(stored_dtype(element)).max)


@functools.cache
def underflow_of(element: str) -> float:
    """The error of a result near zero. Instructions on f32 may flush subnormals, and narrower types go through f32."""
    if element == "f64":
        return float(np.finfo(np.float64).tiny)
    return max(float(ml_dtypes.finfo(stored_dtype(element)).smallest_subnormal), float(np.finfo(np.float32).tiny))


def steps_of_sum(terms: int) -> float:
    """How many steps two orders of a sum may lie apart. Threads share a long sum, which shortens its chains."""
    return min(terms, 8 * math.sqrt(terms))


@dataclass(frozen=True)
class Precision:
    coarsest: str | None = None  # None while all is exact.
    longest: int = 1
    liberty: Liberty | None = None  # The first that it met, beyond rounding.

    @property
    def exact(self) -> bool:
        return self.coarsest is None

    def __or__(self, other: Precision) -> Precision:
        """Of what depends on both."""
        if other is self or other.coarsest is None:
            return self
        if self.coarsest is None:
            return other
        coarsest = max(self.coarsest, other.coarsest, key=step_of)
        return Precision(coarsest, max(self.longest, other.longest), self.liberty or other.liberty)

    def lengthened(self, terms: int) -> Precision:
        """Of an accumulator that takes more terms."""
        return self if self.exact else dataclasses.replace(self, longest=self.longest + terms)

    @property
    def tolerance(self) -> float:
        step = step_of(self.coarsest)
        return _ROUNDINGS * step + (_APPROXIMATIONS + 8 * math.sqrt(self.longest)) * min(step, STEPS["f32"])


EXACT = Precision()


def grain(values: Array) -> float:
    """The largest power of two that divides every value; 0 if one is not finite."""
    if not np.isfinite(values).all():
        return 0.0
    fractions, exponents = np.frexp(values[values != 0].astype(np.float64))
    mantissas = (fractions * 2.0**53).astype(np.int64)
    return float(np.min(np.ldexp((mantissas & -mantissas).astype(np.float64), exponents - 53), initial=2.0**100))


def sums_exactly(unit: float, largest: float, element: str) -> bool:
    """Whether multiples of `unit` add up without rounding in any order, given a bound on their absolute sum."""
    return largest * step_of(element) < unit and underflow_of(element) <= unit and largest <= largest_of(element)
