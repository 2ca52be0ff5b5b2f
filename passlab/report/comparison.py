"""A comparison for the terminal, as Markdown for a pull request, as a page, and as JSON."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from passlab.model.comparison import Aspect, Change, Comparison, Difference, Pair
from passlab.report import json_report, markdown, pages
from passlab.report.records import cell_report
from passlab.report.wording.differences import difference_words, extent_words, lines_words, sides_words, summary_words
from passlab.report.wording.notes import note_lines, note_words
from passlab.report.words import at_line, counted, printable

MARKDOWN_MARKER = "<!-- Compared by passlab -->"
_WIDTH, _MOST_ROWS = 140, 100  # A comment on GitHub may have 65,536 characters.
_OF_THE_KERNEL = (Aspect.TIME, Aspect.SPILLS, Aspect.SHARED, Aspect.REGISTERS)
_SLIGHT = (Aspect.SHARED, Aspect.REGISTERS, Aspect.BARRIERS, Aspect.LAUNCHES)


def _by_sides(changes: Sequence[Change]) -> dict[str, list[Change]]:
    found: dict[str, list[Change]] = {}
    for change in changes:
        found.setdefault(sides_words(change.pair), []).append(change)
    return found


def _verdict(comparison: Comparison, change: Change) -> str:
    if comparison.is_regression(change):
        return "regression"
    return "worse" if change.is_worse else "better" if change.difference.loss < 0 else "changed"


def _words(change: Change) -> str:
    return difference_words(change.pair, change.difference)


def _quote(comparison: Comparison, change: Change) -> str:
    return "".join(comparison.quotes[each] for each in change.difference.locations[:1])


def text(comparison: Comparison, in_full: bool) -> str:
    """Where there is much, what is slight or for the better is only counted."""
    in_full = in_full or len(comparison.changes) <= 12
    lines = []
    for sides, changes in _by_sides(comparison.changes).items():
        lines.append(sides)
        rest = []
        for change in changes:
            is_grave = change.is_worse and change.difference.aspect not in _SLIGHT
            if in_full or is_grave or comparison.is_regression(change) or change.difference.aspect is Aspect.COMPILE:
                lines += _lines_of(comparison, change)
            else:
                rest.append(change)
        lines += [*_counts_of(comparison, rest), ""]
    lines += [
        *note_lines(comparison.sweep.notes),
        *["Interrupted: not every cell was compiled."] * comparison.sweep.interrupted,
    ]
    return printable("\n".join([*lines, summary_words(comparison)])) + "\n"


def _lines_of(comparison: Comparison, change: Change) -> list[str]:
    step = f", from {change.parts_at}" if change.parts_at else ""
    extent = f" ({words})" if (words := extent_words(change, with_the_worst=False)) else ""
    head = f"  {_verdict(comparison, change):<10}  {change.pair.kernel or 'the script'}: {_words(change)}{step}{extent}"
    if change.difference.aspect in _OF_THE_KERNEL:
        return [head + "".join(map(at_line, change.difference.locations))]
    where = f"{lines_words(change)}: {_quote(comparison, change)}".removesuffix(": ")
    room = max(_WIDTH, len(lines_words(change)) + 74)
    return [head, f"{'':14}{where}"[:room]] if where else [head]


def _counts_of(comparison: Comparison, changes: Sequence[Change]) -> Iterator[str]:
    kernels: dict[str, dict[Aspect, set[str | None]]] = {}
    for change in changes:
        kernels.setdefault(_verdict(comparison, change), {}).setdefault(change.difference.aspect, set()).add(
            change.pair.kernel
        )
    for verdict, aspects in kernels.items():
        counts = (f"{aspect.value} in {counted(len(names), 'kernel')}" for aspect, names in aspects.items())
        yield f"  {verdict:<10}  {', '.join(counts)}"
    if changes:
        yield f"  --all lists those {len(changes)} changes."


_COLUMNS = ("", "Kernel", "Change", "Cells", "Parts at", "Line", "Source")


def _row(comparison: Comparison, change: Change) -> tuple[str, ...]:
    what = change.pair.kernel or "", _words(change), extent_words(change), str(change.parts_at or "")
    return _verdict(comparison, change), *what, lines_words(change), _quote(comparison, change)[:120]


def as_markdown(comparison: Comparison) -> str:
    def table(changes: Sequence[Change]) -> str:
        rows = (_row(comparison, change) for change in changes)
        return markdown.table(
            [_COLUMNS, *([first, *(markdown.code(each) if each else "" for each in rest)] for first, *rest in rows)]
        )

    parts = [
        MARKDOWN_MARKER,
        f"### passlab diff of {markdown.code(comparison.sweep.subject)}",
        summary_words(comparison),
    ]
    for sides, changes in _by_sides(comparison.changes[:_MOST_ROWS]).items():
        regressions = list(filter(comparison.is_regression, changes))
        parts += [f"#### {markdown.code(sides)}", *([table(regressions)] if regressions else [])]
        if others := changes[len(regressions) :]:
            parts.append(
                f"<details><summary>{counted(len(others), 'other change')}</summary>\n\n{table(others)}\n\n</details>"
            )
    if len(comparison.changes) > _MOST_ROWS:
        parts.append(f"The {len(comparison.changes) - _MOST_ROWS} slightest changes are left out; the JSON has all.")
    parts += [f"Note: {markdown.code(note_words(note))}" for note in comparison.sweep.notes]
    return printable("\n\n".join(parts)) + "\n"


def as_page(comparison: Comparison) -> str:
    body = [f"<p>{escape(summary_words(comparison))}</p>"]
    for sides, changes in _by_sides(comparison.changes).items():
        head = "".join(f'<th scope="col">{name or "Verdict"}</th>' for name in _COLUMNS)
        rows = "".join(_page_row(comparison, change) for change in changes)
        body.append(f'<h2>{escape(sides)}</h2><div class="wide"><table><tr>{head}</tr>{rows}</table></div>')
    body += [f"<p>Note: {escape(note_words(note))}.</p>" for note in comparison.sweep.notes]
    return pages.page(f"passlab diff of {comparison.sweep.subject}", "\n".join(body), "diff.css")


def _page_row(comparison: Comparison, change: Change) -> str:
    verdict, kernel, words, extent, *rest = map(escape, _row(comparison, change))
    if change.others:
        cells = ((change.pair, change.difference), *change.others)
        items = "".join(
            f"<li>{escape(_cell_name(pair))}: {escape(difference_words(pair, each))}</li>" for pair, each in cells
        )
        extent = f"<details><summary>{extent_words(change, with_the_worst=False)}</summary><ul>{items}</ul></details>"
    return (
        f'<tr class="{verdict}">{"".join(f"<td>{each}</td>" for each in (verdict, kernel, words, extent, *rest))}</tr>'
    )


def _cell_name(pair: Pair) -> str:
    cell = pair.after.cell if pair.after.cell.launch else pair.before.cell
    return (cell.launch and cell.launch.config) or f"{cell.num_warps} warps, {cell.num_stages} stages"


def as_json(comparison: Comparison) -> str:
    sweep = comparison.sweep
    rows = {id(result): position for position, result in enumerate(sweep.results)}

    def sides(pair: Pair) -> dict[str, int | None]:
        return {"baseline": rows.get(id(pair.before)), "result": rows.get(id(pair.after))}

    def figures(pair: Pair, difference: Difference) -> dict[str, Any]:
        return {**sides(pair), "before": difference.before, "after": difference.after}

    def change_json(change: Change) -> dict[str, Any]:
        difference, step = change.difference, change.parts_at
        places = list(map(json_report.location_json, difference.locations))
        return {
            "kernel": change.pair.kernel,
            "axis": change.pair.axis,
            "sides": change.pair.sides,
            "aspect": difference.aspect.value,
            "verdict": _verdict(comparison, change),
            "message": _words(change),
            "before": difference.before,
            "after": difference.after,
            "location": next(iter(places), None),
            "locations": places,
            "pass": step and step.name,
            "parts_at": step and str(step),
            "cells": [figures(*each) for each in ((change.pair, difference), *change.others)],
        }

    return json_report.dumps(
        {
            "results": [json_report.result_json(cell_report(each)) for each in sweep.results],
            "changes": list(map(change_json, comparison.changes)),
            "pairs": [
                {**sides(pair), "times": list(map(dataclasses.asdict, pair.times)) or None} for pair in comparison.pairs
            ],
            "partial": sweep.partial,
            "interrupted": sweep.interrupted,
            "gpu": sweep.gpu,
            "notes": list(map(note_words, sweep.notes)),
        }
    )
