"""How cells differ from their baselines."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from passlab.model.compiled import Step
from passlab.model.launch import Location
from passlab.model.outcome import Result, Sweep


class Aspect(str, enum.Enum):
    """From the gravest on. The values are what `--fail-on` takes."""

    COMPILE = "compile"
    TIME = "time"
    MMA = "mma"
    SPILLS = "spills"
    PIPELINING = "pipelining"
    LOAD_WIDTH = "load-width"
    STORE_WIDTH = "store-width"
    BANK_CONFLICTS = "bank-conflicts"
    CONVERSIONS = "conversions"
    SHARED = "shared"
    REGISTERS = "registers"
    BARRIERS = "barriers"
    LAUNCHES = "launches"

    @property
    def rank(self) -> int:
        return list(Aspect).index(self)


GATED = (Aspect.COMPILE, Aspect.MMA, Aspect.SPILLS, Aspect.PIPELINING, Aspect.LOAD_WIDTH, Aspect.STORE_WIDTH)
AXES = ("triton", "arch", "warps", "stages")
Figure = float | bool | str | tuple[int | None, ...] | tuple[str, ...] | dict[str, int] | None


@dataclass(frozen=True)
class Difference:
    aspect: Aspect
    before: Figure
    after: Figure
    loss: float  # Above zero for the worse, below it for the better. It orders the differences of one aspect.
    locations: tuple[Location, ...] = ()


@dataclass(frozen=True)
class Timing:
    microseconds: float  # The median of all launches.
    rounds: tuple[float, ...]  # That of each round.
    on_zeros: bool  # The script's own inputs were not at hand.


@dataclass(frozen=True)
class Pair:
    """A side that never made the launch has a result with none."""

    axis: str
    before: Result
    after: Result
    times: tuple[Timing, ...] = ()  # Of both sides, or of neither.

    @property
    def kernel(self) -> str | None:
        return self.before.cell.kernel or self.after.cell.kernel

    @property
    def sides(self) -> tuple[str, ...]:
        """What tells them apart."""
        cells = self.before.cell, self.after.cell
        values = {"triton": "release", "arch": "arch", "warps": "num_warps", "stages": "num_stages"}
        return tuple(str(getattr(cell, values[self.axis])) for cell in cells)


@dataclass(frozen=True)
class Change:
    """One difference, as it shows in any of a kernel's cells. `pair` and `difference` are those of the worst."""

    pair: Pair
    difference: Difference
    others: tuple[tuple[Pair, Difference], ...]
    out_of: int  # The kernel's pairs between these two sides.
    parts_at: Step | None

    @property
    def is_worse(self) -> bool:
        return self.difference.loss > 0


@dataclass(frozen=True)
class Comparison:
    sweep: Sweep
    pairs: tuple[Pair, ...]
    changes: tuple[Change, ...]
    fail_on: tuple[Aspect, ...]
    quotes: dict[Location, str]  # The source lines that the changes name.

    def is_regression(self, change: Change) -> bool:
        return change.is_worse and change.difference.aspect in self.fail_on

    @property
    def measured(self) -> int:
        return sum(bool(pair.before.metrics and pair.after.metrics) for pair in self.pairs)

    @property
    def exit_status(self) -> int:
        if any(map(self.is_regression, self.changes)):
            return 1
        return 0 if (self.measured or self.changes) and not self.sweep.interrupted else 2
