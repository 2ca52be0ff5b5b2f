"""Groups equal failures, and says in a sentence where each one lives."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from passlab.model.cell import Cell, Release
from passlab.model.launch import LaunchIdentity
from passlab.model.outcome import Result
from passlab.model.reasons import Unjudged
from passlab.model.status import Status
from passlab.model.target import Target
from passlab.report.words import any_count, follows, listing, release_ranges

Value = TypeVar("Value", int, Target)


@dataclass(frozen=True)
class FailureGroup:
    """The cells of one kernel that went wrong in the same way."""

    results: tuple[Result, ...]

    @property
    def first(self) -> Result:
        return self.results[0]


def groups(results: Sequence[Result]) -> list[FailureGroup]:
    """Faults first, in the order they were met."""
    found: dict[object, list[Result]] = {}
    for result in results:
        if result.status is not Status.OK:
            found.setdefault((result.cell.kernel, result.signature, result.op and result.op.location), []).append(
                result
            )
    return sorted(
        (FailureGroup(tuple(each)) for each in found.values()), key=lambda group: not group.first.status.is_fault
    )


def releases_of(results: Sequence[Result]) -> list[Release]:
    return sorted({result.cell.release for result in results}, key=lambda each: (each.order, each.python or ""))


def judging_was_tried(result: Result) -> bool:
    return result.reason not in (Unjudged.NOT_ASKED, Unjudged.NO_GPU)


def _launch(cell: Cell) -> LaunchIdentity | None:
    """Parameters that are named like an option change with it, and so are no part of what stays the same."""
    if cell.launch is None:
        return None
    identity = cell.launch.identity
    others = tuple(each for each in identity.parameters if each.name not in ("num_warps", "num_stages"))
    return dataclasses.replace(identity, parameters=others)


def _settings(cell: Cell) -> dict[str, object]:
    return {
        "launch": _launch(cell),
        "release": cell.release,
        "arch": cell.arch,
        "warps": cell.num_warps,
        "stages": cell.num_stages,
    }


def _apart_from(axis: str, cell: Cell) -> tuple[object, ...]:
    """An autotune config's default number of stages differs between releases."""
    ignored = (axis, "stages") if axis == "release" else (axis,)
    return tuple(value for name, value in _settings(cell).items() if name not in ignored)


def _neighbours(group: FailureGroup, results: Sequence[Result], axis: str) -> list[Result]:
    """The cells that differ from a failing one in `axis` alone."""
    wanted = {_apart_from(axis, result.cell) for result in group.results}
    return [result for result in results if _apart_from(axis, result.cell) in wanted]


def _clear_all(near: Sequence[Result], group: FailureGroup, axis: str) -> bool:
    """Whether each failing cell has a neighbour among `near`, and all of those clear it."""
    by_place = collections.defaultdict(list)
    for result in near:
        by_place[_apart_from(axis, result.cell)].append(result)
    pairs = ((failure, by_place[_apart_from(axis, failure.cell)]) for failure in group.results)
    return all(others and all(each.clears(failure) for each in others) for failure, others in pairs)


def fails_everywhere(group: FailureGroup, results: Sequence[Result]) -> bool:
    """Whether every cell of the same launch that ran went wrong too, with no step of the compiler to blame."""
    launch = _settings(group.first.cell)["launch"]
    same = [each for each in results if each.ran and _settings(each.cell)["launch"] == launch]
    return bool(same) and all(each.status is group.first.status and not each.guilty for each in same)


def _values(results: Sequence[Result], pick: Callable[[Cell], Value | None]) -> list[Value]:
    return sorted({value for result in results if (value := pick(result.cell)) is not None})


def passing(
    group: FailureGroup, results: Sequence[Result], axis: str, pick: Callable[[Cell], Value | None]
) -> list[Value]:
    """The values on one axis with which every failing cell was tried, and passes."""
    near = _neighbours(group, results, axis)
    having = {value: [each for each in near if pick(each.cell) == value] for value in _values(near, pick)}
    return [value for value, cells in having.items() if _clear_all(cells, group, axis)]


def _share(group: FailureGroup, results: Sequence[Result], axes: Sequence[str]) -> str:
    """A sentence that lists values on several axes speaks of all their combinations, which need not all fail."""
    listed = {axis: {_settings(each.cell)[axis] for each in group.results} for axis in axes}
    named = [each for each in results if all(_settings(each.cell)[axis] in listed[axis] for axis in axes)]
    return f"in {len(group.results)} of {len(named)} cells " if len(named) > len(group.results) else ""


def where_it_fails(group: FailureGroup, results: Sequence[Result]) -> str:
    """As in "fails with 8 warps on sm_90 in 3.2.0 to 3.3.1; passes with 4 warps; fixed in 3.4.0"."""
    warps, stages, archs = (lambda c: c.num_warps), (lambda c: c.num_stages), (lambda c: c.arch)
    good_stages = passing(group, results, "stages", stages)
    options = any_count(_values(group.results, warps), "warp")
    options += f" and {any_count(_values(group.results, stages), 'stage')}" if good_stages else ""
    on = listing(str(arch) for arch in _values(group.results, archs))
    tried = releases_of(results)
    share = _share(group, results, ["launch", "release", "arch", "warps", *(["stages"] if good_stages else [])])
    clauses = [f"fails {share}with {options} on {on} in {release_ranges(releases_of(group.results), tried)}"]
    passes = [
        *([f"with {any_count(good, 'warp')}"] if (good := passing(group, results, "warps", warps)) else []),
        *([f"with {any_count(good_stages, 'stage')}"] if good_stages else []),
        *(f"on {arch}" for arch in passing(group, results, "arch", archs)),
    ]
    clauses += [f"passes {', or '.join(passes)}"] if passes else []
    return "; ".join(clauses + _history(group, results, tried))


def good_releases(group: FailureGroup, results: Sequence[Result]) -> list[Release]:
    near = _neighbours(group, results, "release")
    having = {release: [each for each in near if each.cell.release == release] for release in releases_of(near)}
    return [release for release, cells in having.items() if _clear_all(cells, group, "release")]


def fixed_in(group: FailureGroup, results: Sequence[Result]) -> Release | None:
    """The first release after the last failure from which every later one that was tried passes."""
    good = good_releases(group, results)
    tried = [release for release in releases_of(results) if not release.python]
    later = [release for release in tried if release.order > releases_of(group.results)[-1].order]
    return next((release for index, release in enumerate(later) if set(later[index:]) <= set(good)), None)


def _history(group: FailureGroup, results: Sequence[Result], tried: list[Release]) -> list[str]:
    good, fixed = good_releases(group, results), fixed_in(group, results)
    others = [release for release in good if fixed is None or release.order < fixed.order or release.python]
    clauses = [f"passes in {release_ranges(others, tried)}"] if others else []
    if fixed:
        before = tried[tried.index(fixed) - 1]
        near = _neighbours(group, results, "release")
        fails_before = any(each.status.is_bug for each in near if each.cell.release == before)
        clauses.append(f"fixed {'in' if fails_before and follows(before, fixed) else 'by'} {fixed}")
    return clauses
