"""Gives each cell its baseline: the same launch, with the first value of one axis."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from passlab.model.cell import Cell
from passlab.model.comparison import AXES, Pair
from passlab.model.launch_options import VARIED
from passlab.model.outcome import Result
from passlab.model.problems import NoLaunch
from passlab.model.status import Status

FIELDS = dict(zip(AXES, ("release", "arch", "num_warps", "num_stages")))


def pairs(results: Sequence[Result], named: Mapping[str, Sequence[object]], along: Sequence[str]) -> Iterator[Pair]:
    """`named` has the values of the axes. A cell is compared along the first on which it is no baseline."""
    for position, axis in enumerate(along):
        on_earlier_baselines = (
            each for each in results if all(_has(each.cell, other, named[other][0]) for other in along[:position])
        )
        groups: dict[tuple[object, ...], list[Result]] = collections.defaultdict(list)
        for result in on_earlier_baselines:
            groups[tuple(getattr(result.cell, FIELDS[other]) for other in AXES[:2] if other != axis)].append(result)
        for group in groups.values():
            baseline, *others = ([each for each in group if _has(each.cell, axis, value)] for value in named[axis])
            for side in others:
                yield from _matched(
                    axis, baseline, side, fixed=[each for each in AXES[2:] if each in named and each != axis]
                )


def _has(cell: Cell, axis: str, value: object) -> bool:
    return getattr(cell, FIELDS[axis]) == value


def _matched(axis: str, baseline: list[Result], side: list[Result], fixed: Sequence[str]) -> Iterator[Pair]:
    if not (baseline and side):
        return
    old, new = ([each for each in results if each.cell.launch] for results in (baseline, side))
    for likeness in (_same_source, _same_launch, _same_constants, _same_kernel):
        by_key: dict[object, tuple[list[Result], list[Result]]] = collections.defaultdict(lambda: ([], []))
        for which, results in enumerate((old, new)):
            for each in results:
                by_key[likeness(each.cell, axis), tuple(getattr(each.cell, FIELDS[name]) for name in fixed)][
                    which
                ].append(each)
        for before, after in by_key.values():
            is_refused = any(each.cell.launch and each.cell.launch.refusal for each in (*before, *after))
            if len(before) == len(after) == 1 or (likeness is not _same_kernel or is_refused):
                for first, second in zip(before, after):
                    old, new = [each for each in old if each is not first], [each for each in new if each is not second]
                    yield Pair(axis, first, second)
    yield from (Pair(axis, each, _without_it(side)) for each in old)
    yield from (Pair(axis, _without_it(baseline), each) for each in new)


def _without_it(side: list[Result]) -> Result:
    if stopped := next((each for each in side if not each.cell.launch), None):
        return stopped
    return Result(dataclasses.replace(side[0].cell, launch=None), Status.REJECTED, NoLaunch.LIKE_THIS_ONE)


def _options(cell: Cell, axis: str) -> tuple[object, ...]:
    """AMD's default of stages is another, so only a config's own count between architectures."""
    is_default = axis == "arch" and not (cell.launch and cell.launch.config)
    return None if axis == "warps" else cell.num_warps, None if axis == "stages" or is_default else cell.num_stages


def _same_source(cell: Cell, axis: str) -> object:
    """Its key means nothing in another run of the script."""
    return (cell.key.source, _options(cell, axis)) if axis in AXES[2:] else id(cell)


def _same_launch(cell: Cell, axis: str) -> object:
    return cell.launch and cell.launch.identity, _options(cell, axis)


def _same_constants(cell: Cell, axis: str) -> object:
    constants = cell.launch.constants if cell.launch else {}
    return cell.kernel, tuple(each for each in constants.items() if each[0] not in VARIED), _options(cell, axis)


def _same_kernel(cell: Cell, axis: str) -> object:
    return cell.kernel
