"""How two kernels' figures differ."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator

from passlab.model.comparison import Aspect, Difference
from passlab.model.launch import Location
from passlab.model.metrics import SHARED_MEMORY, SHUFFLES, GlobalAccess, LayoutConversion, Metrics

WIDEST = 128  # A tile that TMA moves counts as no narrower and no wider.
_UNIT_RANKS = {"fma": 0, "mma.sync": 1, "mfma": 1, "wmma": 1, "wgmma": 2, "tcgen05": 2}
_AMDS = {"mfma", "wmma"}
_MOST_LINES = 3
ByLine = collections.Counter[Location | None]


def differences(before: Metrics, after: Metrics) -> Iterator[Difference]:
    """What is compared line by line is compared only on the lines that both have."""
    kernel = tuple(filter(None, [after.location]))
    for aspect, name in ((Aspect.SPILLS, "spills"), (Aspect.SHARED, "shared_bytes"), (Aspect.REGISTERS, "registers")):
        old, new = getattr(before, name), getattr(after, name)
        if old != new and None not in (old, new):
            yield Difference(aspect, old, new, new - old, kernel)
    yield from _of_widths(Aspect.LOAD_WIDTH, "load", before, after)
    yield from _of_widths(Aspect.STORE_WIDTH, "store", before, after)
    yield from _of_dots(before, after)
    yield from _of_loops(before, after)
    yield from _of_conversions(before, after)
    yield from _of_bank_conflicts(before, after)
    if loss := after.barriers - before.barriers:
        old, new = (
            ByLine(each.location for each in side.barriers_by_line for _ in range(each.count))
            for side in (before, after)
        )
        yield Difference(Aspect.BARRIERS, before.barriers, after.barriers, loss, _lines_behind(old, new, loss))


def _at(location: Location | None) -> tuple[Location, ...]:
    return (location,) if location else ()


def _lines_behind(old: ByLine, new: ByLine, loss: float) -> tuple[Location, ...]:
    moved = new - old if loss > 0 else old - new
    return tuple(location for location, _ in moved.most_common() if location)[:_MOST_LINES]


def _of_widths(aspect: Aspect, kind: str, before: Metrics, after: Metrics) -> Iterator[Difference]:
    for location in dict.fromkeys(each.location for each in after.accesses):
        old, new = (
            [each for each in side.accesses if (each.location, each.kind) == (location, kind)]
            for side in (before, after)
        )
        if old and new and _widths(old) != _widths(new):
            yield Difference(aspect, _widths(old), _widths(new), _mean_width(old) / _mean_width(new) - 1, _at(location))


def _widths(accesses: Iterable[GlobalAccess]) -> tuple[int | None, ...]:
    return tuple(sorted({each.bits for each in accesses}, key=lambda bits: bits or 0))


def _mean_width(accesses: list[GlobalAccess]) -> float:
    moved = sum((each.bits or WIDEST) * each.instructions for each in accesses)
    return moved / sum(each.instructions for each in accesses)


def _of_dots(before: Metrics, after: Metrics) -> Iterator[Difference]:
    for location in dict.fromkeys(each.location for each in after.dots):
        old, new = (
            tuple(sorted({each.unit for each in side.dots if each.location == location})) for side in (before, after)
        )
        if old and old != new:
            loss = min(map(_UNIT_RANKS.__getitem__, old)) - min(map(_UNIT_RANKS.__getitem__, new))
            is_between_makers = bool(_AMDS & set(old)) != bool(_AMDS & set(new)) and "fma" not in (*old, *new)
            yield Difference(Aspect.MMA, old, new, 0 if is_between_makers else loss, _at(location))


def _of_loops(before: Metrics, after: Metrics) -> Iterator[Difference]:
    """A nest that is flattened keeps only its outer line, so a loop that is gone counts if no other took its place."""
    old, new = ({each.location for each in side.loops if each.pipelined} for side in (before, after))
    old_lines, new_lines = ({each.location for each in side.loops} for side in (before, after))
    is_the_same_nest = old_lines == new_lines
    if is_the_same_nest or not new:
        yield from (Difference(Aspect.PIPELINING, True, False, 1, _at(each)) for each in (old - new) & new_lines)
    if is_the_same_nest or not old:
        yield from (Difference(Aspect.PIPELINING, False, True, -1, _at(each)) for each in (new - old) & old_lines)


def routes(conversions: Iterable[LayoutConversion]) -> dict[str, int]:
    """Those that stay in a thread's registers cost nothing."""
    counts = collections.Counter(each.through for each in conversions)
    return {route: counts[route] for route in (SHARED_MEMORY, SHUFFLES)}


def _of_conversions(before: Metrics, after: Metrics) -> Iterator[Difference]:
    """In all, since a conversion may take the line of what makes its operand, or of what uses it."""
    old, new = routes(before.conversions), routes(after.conversions)
    if route := next((each for each in old if old[each] != new[each]), None):
        lines = (
            ByLine(each.location for each in side.conversions if each.through == route) for side in (before, after)
        )
        loss = (new[route] - old[route]) * (1 if route == SHARED_MEMORY else 0.1)
        yield Difference(Aspect.CONVERSIONS, old, new, loss, _lines_behind(next(lines), next(lines), loss))


def _of_bank_conflicts(before: Metrics, after: Metrics) -> Iterator[Difference]:
    if before.bank_conflicts is None or after.bank_conflicts is None:
        return
    sides = before.bank_conflicts, after.bank_conflicts
    old, new = (max((each.ways for each in side), default=1) for side in sides)
    if old != new:
        worst = sides[new > old]
        lines = dict.fromkeys(each.location for each in worst if each.location and each.ways > min(old, new))
        yield Difference(Aspect.BANK_CONFLICTS, old, new, new - old, tuple(lines)[:_MOST_LINES])
