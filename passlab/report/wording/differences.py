"""How a cell differs from its baseline."""

from __future__ import annotations

from typing import Any

from passlab.model.comparison import Aspect, Change, Comparison, Difference, Pair
from passlab.model.metrics import SHARED_MEMORY, SHUFFLES
from passlab.model.outcome import Result
from passlab.report.launch_names import unlike
from passlab.report.wording.problems import message_of
from passlab.report.words import counted, first_line, listing, place

_COUNTS = {
    Aspect.SPILLS: "spills {} -> {}",
    Aspect.REGISTERS: "registers {} -> {}",
    Aspect.SHARED: "shared memory {:,} -> {:,} bytes",
    Aspect.BARRIERS: "barriers {} -> {}",
    Aspect.TIME: "time {:.1f} -> {:.1f} us",
}


def difference_words(pair: Pair, difference: Difference) -> str:
    before, after = pair.before.cell.launch, pair.after.cell.launch
    otherwise = unlike(before, after) if before and after and not (before.refusal or after.refusal) else []
    if otherwise:
        some = ", ".join(otherwise[:3]) + ", ..." * (len(otherwise) > 3)
        return f"{_words(pair, difference)} [launched otherwise: {some}]"
    return _words(pair, difference)


def _words(pair: Pair, difference: Difference) -> str:
    aspect = difference.aspect
    before: Any = difference.before
    after: Any = difference.after
    match aspect:
        case Aspect.COMPILE:
            failing = pair.before if difference.loss < 0 else pair.after
            return f"{_status(pair.before)} -> {_status(pair.after)}: {first_line(message_of(failing))[:160]}"
        case Aspect.LAUNCHES:
            return f"launched only on {pair.sides[bool(after)]}"
        case Aspect.MMA:
            return f"dot on {listing(before)} -> {listing(after)}"
        case Aspect.PIPELINING:
            return "loop is now pipelined" if after else "loop is no longer pipelined"
        case Aspect.LOAD_WIDTH | Aspect.STORE_WIDTH:
            return f"{aspect.value.partition('-')[0]}s of {_widths(before)} -> {_widths(after)}"
        case Aspect.BANK_CONFLICTS:
            return f"bank conflicts {' -> '.join(f'{ways}-way' if ways > 1 else 'none' for ways in (before, after))}"
        case Aspect.CONVERSIONS:
            changed = (route for route in (SHARED_MEMORY, SHUFFLES) if before[route] != after[route])
            return "conversions " + ", ".join(f"through {route} {before[route]} -> {after[route]}" for route in changed)
    on_zeros = aspect is Aspect.TIME and pair.times[0].on_zeros
    return _COUNTS[aspect].format(before, after) + " on zeros" * on_zeros


def _status(result: Result) -> str:
    return result.status.value + " (the autotuner skips it)" * result.skipped


def _widths(widths: tuple[int | None, ...]) -> str:
    by_threads = [each for each in widths if each]
    return listing([*["TMA tiles"] * (None in widths), *[f"{listing(by_threads)} bits"] * bool(by_threads)])


def sides_words(pair: Pair) -> str:
    cell, change = pair.before.cell, " -> ".join(pair.sides)
    if pair.axis == "triton":
        return f"Triton {change} on {cell.arch}"
    if pair.axis == "arch":
        return f"{change} on Triton {cell.release}"
    return f"{change} {pair.axis} on Triton {cell.release}, {cell.arch}"


def extent_words(change: Change, with_the_worst: bool = True) -> str:
    """Nothing, for a kernel with one cell."""
    if change.out_of == 1:
        return ""
    cell = change.pair.after.cell if change.pair.after.cell.launch else change.pair.before.cell
    config = cell.launch and cell.launch.config
    worst = f"; shown for {config or f'{cell.num_warps} warps, {cell.num_stages} stages'}"
    return f"{1 + len(change.others)} of {change.out_of} cells" + worst * with_the_worst


def lines_words(change: Change) -> str:
    places = change.difference.locations
    others = (str(each.line) if each.file == places[0].file else place(each) for each in places[1:])
    return ", ".join([place(places[0]), *others]) if places else ""


def summary_words(comparison: Comparison) -> str:
    changes, pairs = comparison.changes, comparison.pairs
    regressions = sum(map(comparison.is_regression, changes))
    found = f"{counted(regressions, 'regression')} and {counted(len(changes) - regressions, 'other change')}"
    words = f"{counted(len(pairs), 'pair')} of cells: {found if changes else 'no change in what is measured'}."
    if unmeasured := len(pairs) - comparison.measured:
        words += f" Of {unmeasured}, not both sides have a binary to measure."
    return f"{words} {_time_words(comparison)}"


def _time_words(comparison: Comparison) -> str:
    timed = [pair for pair in comparison.pairs if pair.times]
    if not timed:
        cause = f"No pair could be run on the {comparison.sweep.gpu}" if comparison.sweep.gpu else "No GPU was used"
        return f"{cause}, so this says nothing of time."
    on_zeros = sum(pair.times[0].on_zeros for pair in timed)
    return f"{len(timed)} timed on the {comparison.sweep.gpu}" + (
        f", {on_zeros} with zeros for inputs." if on_zeros else "."
    )
