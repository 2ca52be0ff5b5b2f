"""Compares what the front ends of several releases make of one kernel.

Each cell is judged by its own release's IR, so a fault in the front end, or in `triton.language`, is in the reference
too. It shows only beside another release. The script's own check says which is right; without one, all sides are wrong.
"""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Collection, Iterator, Sequence

from passlab.judge.grouping import agreeing_groups
from passlab.model.cell import CellKey, Release
from passlab.model.difference import Mismatch
from passlab.model.launch import Call
from passlab.model.outcome import Result
from passlab.model.problems import CheckFails, FrontEndsDisagree
from passlab.model.reasons import Judged, script_check_passes
from passlab.model.status import Depth, Status
from passlab.reference.numbers import Undecidable
from passlab.session.references import References

_Side = list[Result]  # One cell of each release that gives the kernel a certain meaning, the newest first.


def disagreements(
    references: References, results: Sequence[Result], vouched_for: Collection[CellKey]
) -> Iterator[Result]:
    """The results that change. `vouched_for` are the cells whose outputs pass a check of the script's."""
    launches: dict[object, list[Result]] = collections.defaultdict(list)
    for result in filter(_is_comparable, results):
        assert result.cell.launch
        launches[result.cell.arch, result.cell.launch.identity, result.cell.launch.location].append(result)
    for cells in launches.values():
        sources = {(each.cell.release, each.cell.key.source) for each in cells}
        is_ambiguous = len(sources) > len({release for release, _ in sources})  # Options or globals tell them apart.
        if len(sources) > 1 and not is_ambiguous:
            yield from _in_launch(references, cells, vouched_for)


def _is_comparable(result: Result) -> bool:
    is_open = result.status is Status.OK or isinstance(result.message, CheckFails)
    return bool(is_open and result.binary and result.binary.reference and result.cell.launch)


def _in_launch(references: References, cells: list[Result], vouched_for: Collection[CellKey]) -> Iterator[Result]:
    by_release = {each.cell.release: each for each in reversed(cells)}
    newest_first = sorted(by_release.values(), key=lambda each: each.cell.release.order, reverse=True)
    trusted = {each.cell.release for each in cells if each.cell.key in vouched_for or script_check_passes(each.reason)}
    assert newest_first[0].cell.launch
    for call in newest_first[0].cell.launch.calls:
        sides = agreeing_groups(newest_first, functools.partial(_mismatch, references, call=call))
        if len(sides) > 1:
            yield from _convict(references, sides, call, cells, trusted)
            return


def _mismatch(references: References, ours: Result, theirs: Result, call: Call) -> Mismatch | None:
    """None also where the evaluator cannot tell."""
    assert ours.binary and ours.binary.reference and theirs.binary and theirs.binary.reference and theirs.cell.launch
    if ours.binary.reference == theirs.binary.reference:
        return None
    try:
        reference = references.reference(theirs.binary.reference, theirs.cell.launch, call)
    except Undecidable:
        return None
    return references.compare_ir(reference, ours.binary.reference, ours.cell.launch).mismatch


def _convict(
    references: References, sides: list[_Side], call: Call, cells: list[Result], trusted: set[Release]
) -> Iterator[Result]:
    """A check that passes on more than one side is too loose to choose."""
    passing = [side for side in sides if any(each.cell.release in trusted for each in side)]
    right = passing[0] if len(passing) == 1 else None
    for side in (each for each in sides if each is not right):
        rival = (right or next(other for other in sides if other is not side))[0]
        mismatch = _mismatch(references, side[0], rival, call)
        releases = {each.cell.release for each in side}
        for cell in (each for each in cells if mismatch and each.cell.release in releases):
            assert mismatch
            yield dataclasses.replace(
                cell,
                status=Status.WRONG_RESULT,
                message=FrontEndsDisagree(rival.cell.release, mismatch, rival_is_right=right is not None),
                error=mismatch.elements,
                verified=False,
                reason=Judged.BY_ANOTHER_FRONT_END,
                checked_through=Depth.TTGIR,
            )
