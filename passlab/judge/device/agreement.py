"""Judges binaries by each other, where the reference cannot tell.

Cells whose outputs agree form a group. The groups vote, with one vote for each distinct binary, and a group that holds
a cell which passed the script's own check outranks the others. The minority is wrong; in a tie, all are.
None is wrong where the kernel has no one right answer.
"""

from __future__ import annotations

import functools
from collections.abc import Collection

from passlab.judge.device.calls import SharedCall
from passlab.judge.device.opinions import Opinion, Right, Unsure, Wrong
from passlab.judge.device.runner import Replayer
from passlab.judge.grouping import agreeing_groups
from passlab.model.cell import CellKey
from passlab.model.difference import Mismatch
from passlab.model.doubts import Doubt, OutOfBounds, Race, SensitiveToRounding, Undefined, UnreadableIr
from passlab.model.launch import Launch
from passlab.model.outcome import Result
from passlab.model.problems import Outvoted, Tied
from passlab.model.reasons import BinariesAgree, FewIntegersDiffer, ReferenceUndecided, Unjudged
from passlab.reference.compare import compare, elements, root_mean_square
from passlab.reference.numbers import Undecidable, is_floating, torch_dtype
from passlab.reference.traits import tolerances_by_buffer
from passlab.session.references import References
from passlab.toolchain.lab import Lab

_REPEATS_BEFORE_BLAME = 10  # A rare race would look like a difference between binaries.
_Group = list[Result]


def by_agreement(shared: SharedCall, replayer: Replayer, trusted: Collection[CellKey]) -> dict[CellKey, Opinion]:
    comparer = _Comparer(shared, replayer.lab)
    groups = comparer.groups()
    if len(groups) > 1:
        for result in shared.finished:
            shared.runs[result.cell.key] = replayer.run(result, shared.call, _REPEATS_BEFORE_BLAME)
        groups = comparer.groups()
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
    hold(leader, comparer.differing(leader, others[0], tied) if tied else comparer.agreeing(leader))
    for group in others:
        hold(group, comparer.differing(group, leader, tied))
    return opinions


def _binaries_in(group: _Group) -> int:
    return len({each.binary.cubin for each in group if each.binary})


class _Comparer:
    """Compares the runs of one call, each output within its own tolerance."""

    def __init__(self, shared: SharedCall, lab: Lab) -> None:
        self.shared, self.blobs = shared, lab.blobs
        self.tolerances = dict.fromkeys(range(len(shared.call.buffers)), shared.traits.tolerance)
        self.undefined: Doubt | None = None  # Why the call has no one right answer, if the reference has shown that.
        for result in shared.finished[:1]:
            if result.binary and result.binary.reference and result.cell.launch:
                self._consult(References.of(lab), result.binary.reference, result.cell.launch)

    def _consult(self, references: References, ir: str, launch: Launch) -> None:
        try:
            references.reference(ir, launch, self.shared.call)
        except Undecidable as error:
            if isinstance(error.doubt, UnreadableIr):
                return
            self.undefined = error.doubt if isinstance(error.doubt, (Undefined, Race, OutOfBounds)) else None
        self.tolerances |= tolerances_by_buffer(references.module(ir), launch, self.shared.call)

    @functools.cached_property
    def _input_size(self) -> float:
        """The root mean square of the largest of the float tensors that no run changes."""
        shared, sizes = self.shared, [0.0]
        written = {name for result in shared.finished for name in shared.written_by(result.cell.key)}
        for name, tensor in shared.call.tensors.items():
            blob = shared.call.buffers[tensor.buffer].blob
            if blob and name not in written and is_floating(torch_dtype(tensor.dtype)):
                sizes.append(root_mean_square(elements(self.blobs.get(blob), tensor)))
        return max(sizes)

    def groups(self) -> list[_Group]:
        steady = (each for each in self.shared.finished if self.shared.runs[each.cell.key].steady)
        return agreeing_groups(steady, self._mismatch)

    def _mismatch(self, ours: Result, theirs: Result) -> Mismatch | None:
        """A decisive one, if there is any."""
        our_outputs, their_outputs = (self.shared.runs[each.cell.key].outputs for each in (ours, theirs))
        mismatches = []
        for name, tensor in self.shared.call.tensors.items():
            if our_outputs[tensor.buffer] != their_outputs[tensor.buffer]:
                found, expected = (self.blobs.get(each[tensor.buffer]) for each in (our_outputs, their_outputs))
                tolerance = self.tolerances[tensor.buffer]
                if difference := compare(found, expected, tensor, tolerance, tolerance > 0, self._input_size):
                    mismatches.append(Mismatch(name, difference))
        return max(mismatches, key=lambda each: each.difference.decisive, default=None)

    def agreeing(self, group: _Group) -> Opinion:
        peers, others = frozenset(each.cell.key for each in group), _binaries_in(group) - 1
        if others == 0:
            return Unsure(Unjudged.NO_OTHER_BINARY, peers)
        written = [self.shared.call.tensors[name].buffer for name in self.shared.written_by(group[0].cell.key)]
        return Right(BinariesAgree(max((self.tolerances[each] for each in written), default=0.0), others), peers)

    def differing(self, group: _Group, rival: _Group, tied: bool) -> Opinion:
        shared, mismatch = self.shared, self._mismatch(group[0], rival[0]) or self._mismatch(rival[0], group[0])
        assert mismatch
        if shared.traits.order_dependent or not all(run.steady for run in shared.runs.values()):
            return Unsure(Unjudged.ORDER_DEPENDENT)
        if self.undefined:
            return Unsure(ReferenceUndecided(self.undefined, kernel_is_wrong=False))
        if not mismatch.difference.decisive:
            if is_floating(torch_dtype(shared.call.tensors[mismatch.argument].dtype)):
                return Unsure(ReferenceUndecided(SensitiveToRounding(mismatch.argument), kernel_is_wrong=False))
            return Unsure(FewIntegersDiffer(mismatch.argument))
        if tied:
            return Wrong(Tied(rival[0].cell, mismatch))
        return Wrong(Outvoted(len(rival), mismatch), error=mismatch.elements)
