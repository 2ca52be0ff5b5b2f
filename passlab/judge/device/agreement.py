"""Judges binaries by each other, where the reference cannot tell.

Cells whose outputs agree form a group. The groups vote, with one vote for each distinct binary, and a group that holds
a cell which passed the script's own check outranks the others. The minority is wrong; in a tie, all are.
"""

from __future__ import annotations

from collections.abc import Collection

from passlab.judge.device.calls import SharedCall
from passlab.judge.device.opinions import Opinion, Right, Unsure, Wrong
from passlab.judge.device.runner import Replayer
from passlab.model.cell import CellKey
from passlab.model.difference import Mismatch
from passlab.model.files import Blobs
from passlab.model.outcome import Result
from passlab.model.problems import Outvoted, Tied
from passlab.model.reasons import BinariesAgree, FewIntegersDiffer, Unjudged
from passlab.reference.compare import compare

_REPEATS_BEFORE_BLAME = 10  # A rare race would look like a difference between binaries.
_Group = list[Result]


def by_agreement(shared: SharedCall, replayer: Replayer, trusted: Collection[CellKey]) -> dict[CellKey, Opinion]:
    blobs = replayer.lab.blobs
    groups = _agreeing_groups(shared, blobs)
    if len(groups) > 1:
        for result in shared.finished:
            shared.runs[result.cell.key] = replayer.run(result, shared.call, _REPEATS_BEFORE_BLAME)
        groups = _agreeing_groups(shared, blobs)
    unsteady = [each.cell.key for each in shared.finished if not shared.runs[each.cell.key].steady]
    opinions: dict[CellKey, Opinion] = dict.fromkeys(unsteady, Unsure(Unjudged.UNSTEADY))
    if not groups:
        return opinions

    def weight(group: _Group) -> tuple[bool, int]:
        return any(each.cell.key in trusted for each in group), _binaries_in(group)

    def hold(group: _Group, opinion: Opinion) -> None:
        opinions.update({each.cell.key: opinion for each in group})

    leader, *others = sorted(groups, key=weight, reverse=True)
    tied = bool(others) and weight(others[0]) == weight(leader)
    hold(leader, _differing(shared, leader, others[0], tied, blobs) if tied else _agreeing(shared, leader))
    for group in others:
        hold(group, _differing(shared, group, leader, tied, blobs))
    return opinions


def _binaries_in(group: _Group) -> int:
    return len({each.binary.cubin for each in group if each.binary})


def _agreeing_groups(shared: SharedCall, blobs: Blobs) -> list[_Group]:
    groups: list[_Group] = []
    for result in (each for each in shared.finished if shared.runs[each.cell.key].steady):
        home = next((group for group in groups if not _mismatch(shared, result, group[0], blobs)), None)
        if home is None:
            groups.append([result])
        else:
            home.append(result)
    return groups


def _mismatch(shared: SharedCall, ours: Result, theirs: Result, blobs: Blobs) -> Mismatch | None:
    our_outputs, their_outputs = shared.runs[ours.cell.key].outputs, shared.runs[theirs.cell.key].outputs
    for name, tensor in shared.call.tensors.items():
        if our_outputs[tensor.buffer] != their_outputs[tensor.buffer]:
            found, expected = blobs.get(our_outputs[tensor.buffer]), blobs.get(their_outputs[tensor.buffer])
            if difference := compare(found, expected, tensor, shared.traits.tolerance, bool(shared.traits.coarsest)):
                return Mismatch(name, difference)
    return None


def _agreeing(shared: SharedCall, group: _Group) -> Opinion:
    peers, others = frozenset(each.cell.key for each in group), _binaries_in(group) - 1
    if others == 0:
        return Unsure(Unjudged.NO_OTHER_BINARY, peers)
    return Right(BinariesAgree(shared.traits.tolerance, others), peers)


def _differing(shared: SharedCall, group: _Group, rival: _Group, tied: bool, blobs: Blobs) -> Opinion:
    mismatch = _mismatch(shared, group[0], rival[0], blobs) or _mismatch(shared, rival[0], group[0], blobs)
    assert mismatch
    if shared.traits.order_dependent or not all(run.steady for run in shared.runs.values()):
        return Unsure(Unjudged.ORDER_DEPENDENT)
    if not mismatch.difference.decisive:
        return Unsure(FewIntegersDiffer(mismatch.argument))
    if tied:
        return Wrong(Tied(rival[0].cell, mismatch))
    return Wrong(Outvoted(len(rival), mismatch), error=mismatch.elements)
