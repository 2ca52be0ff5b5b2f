"""One kernel's cells as a table: a row for each launch and set of options, a column for each release."""

from __future__ import annotations

import collections
import re
from collections.abc import Callable, Sequence

from passlab.model.launch import Launch
from passlab.model.outcome import Result, Sweep
from passlab.model.status import Depth, Status
from passlab.model.target import Target
from passlab.report import meaning
from passlab.report.words import counted, printable

Paint = Callable[[str, str], str]
_GOOD = ("ok", "verified", "pass")
_UNDECIDED, _STRAYS = "undecided", "strays"
_MAX_ROWS = 8  # Of a kernel's rows that hold only passing cells.
_FACT_WIDTH = 32


def matrix(kernel: str | None, sweep: Sweep, marks: dict[int, str], paint: Paint) -> list[str]:
    """`marks` has the letter of each result that is not `ok`, by its `id`."""
    everything = sweep.results
    results = [result for result in everything if result.cell.kernel == kernel]
    releases = meaning.releases_of(everything)
    label = launch_labeller([result.cell.launch for result in results if result.cell.launch])
    rows: dict[tuple[str, Target, int, int], dict[object, str]] = {}
    for result in results:
        cell = result.cell
        key = (label(cell.launch) if cell.launch else "", cell.arch, cell.num_warps or 0, cell.num_stages or 0)
        mark = marks.get(id(result)) or _passing_mark(result, sweep.judged)
        while rows.setdefault(key, {}).setdefault(cell.release, mark) != mark:  # Launches that the label cannot part.
            key = (f"{key[0]} (other options)".strip(), *key[1:])
    merged: dict[tuple[str, Target, int, tuple[str, ...]], list[int]] = {}  # Stage counts that fare alike share a row.
    for (name, arch, warps, stages), row in sorted(rows.items()):
        merged.setdefault((name, arch, warps, tuple(row.get(each, "") for each in releases)), []).append(stages)
    table = [["arch", "warps", "stages", *map(str, releases), ""]]
    clean = {key for key in merged if set(key[3]) <= {*_GOOD, ""}}
    hidden = clean if len(clean) > _MAX_ROWS else set()
    for line, counts in merged.items():
        name, arch, warps, row_marks = line
        if line not in hidden:
            table.append([str(arch), *([str(warps), ",".join(map(str, counts))] if warps else "--"), *row_marks, name])
    title = paint(printable(kernel or "(no launch)"), "bold")
    good = [each for each in results if each.status is Status.OK and _passing_mark(each, sweep.judged) in _GOOD]
    passed, how = counted(len(good), "cell"), "verified" if sweep.judged else "ok"
    if len(table) == 1:
        return [f"{title}: {passed}, all {how}"]
    return [title, *_aligned(table, paint), *([f"  and {passed} in all that are {how}"] if hidden else [])]


def _passing_mark(result: Result, judged: bool) -> str:
    if result.verified:
        return "pass" if result.checked_through is Depth.BINARY else "verified"
    if result.kernel_is_wrong:
        return _STRAYS
    return _UNDECIDED if judged or result.ran else "ok"


def launch_labeller(launches: Sequence[Launch]) -> Callable[[Launch], str]:
    """Names a launch by the parameters in which the kernel's launches differ."""

    def facts(launch: Launch) -> dict[str, str]:
        told = {
            each.name: f"={each.constant}" if each.constant else f":{each.type}" + ("" if each.divisible else "%16!=0")
            for each in launch.parameters
        }
        return {**told, "": launch.module, "num_ctas": f"={launch.num_ctas}"}

    seen: dict[str, set[str]] = collections.defaultdict(set)
    for launch in launches:
        for name, fact in facts(launch).items():
            seen[name].add(fact)
    short = {name: _abridged(told) for name, told in seen.items() if len(told) > 1}
    return lambda launch: " ".join(name + short[name][fact] for name, fact in facts(launch).items() if name in short)


def _abridged(facts: set[str]) -> dict[str, str]:
    """A constant can be as long as a Gluon layout. Of such ones, only the fields that differ are kept."""
    if max(map(len, facts)) <= _FACT_WIDTH:
        return {fact: fact for fact in facts}
    parts = {fact: re.split(r", (?=\w+=)", fact) for fact in sorted(facts)}
    common = set.intersection(*map(set, parts.values()))
    differing = {fact: ", ".join(part for part in own if part not in common) for fact, own in parts.items()}
    if len(set(differing.values())) == len(facts) and max(map(len, differing.values())) <= 2 * _FACT_WIDTH:
        return {fact: f"{text}..." if text.startswith("=") else f"=...{text}..." for fact, text in differing.items()}
    return {fact: f"{fact[:_FACT_WIDTH]}...#{number}" for number, fact in enumerate(parts, 1)}


def _aligned(table: list[list[str]], paint: Paint) -> list[str]:
    widths = [max(len(row[column]) for row in table) for column in range(len(table[0]))]
    lines = []
    for number, row in enumerate(table):
        cells = [printable(text).ljust(width) for text, width in zip(row[:-1], widths)]
        for column in range(3, len(cells)) if number else ():
            cells[column] = paint(cells[column], _style(row[column]))
        line = ("  " + "  ".join([*cells, printable(row[-1])])).rstrip()
        lines.append(line if number else paint(line, "dim"))
    return lines


def _style(mark: str) -> str:
    if mark in _GOOD:
        return "good"
    return "bad" if mark.isupper() or mark == _STRAYS else "open" if mark == _UNDECIDED else "dim"
