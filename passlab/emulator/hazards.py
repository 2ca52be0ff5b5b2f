"""Finds out whether a conflict is a hazard, by running its blocks again under other schedules that the ISA allows.

Compiled code is full of harmless conflicts: replicated stores, and loads whose values are thrown away. So a conflict
counts only if two real executions end differently. That makes an accusation evidence. A clean bill is weaker, since
only a few schedules are tried, and only on a few blocks.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from passlab.emulator.batch import Schedule
from passlab.emulator.launch import Launch, Run
from passlab.emulator.shadow import Conflict
from passlab.emulator.stops import GaveUp
from passlab.model.emulation import Emulation, Hazard, HazardKind, Witness

_MOST_CLUSTERS, _NEIGHBOURS, _MOST_PAIRS = 8, 2, 4
# A read that comes too early may find memory as it was at the start, where zeros could pass for data.
_JUNK = _HIGH, _LOW, _NAN = 0x5A, 0xDA, 0xFF
_IN_TURN = [Schedule(warp_order=1, junk=_HIGH), Schedule(warp_order=-1, junk=_LOW)]
# In turn, the warp that runs last has seen everything, and its replica of a result hides the others'.
_SHUFFLED = [Schedule(warp_order=1, shuffle=seed, junk=junk) for seed, junk in enumerate(_JUNK, 1)]
_LATE_IN_TURN = [dataclasses.replace(each, late=True) for each in _IN_TURN]
# Those that can turn each kind of conflict round. Junk alone comes first, since all the others have it too.
_SCHEDULES = {
    HazardKind.UNWRITTEN: [Schedule(junk=each) for each in _JUNK],
    HazardKind.MISSING_WAIT: [Schedule(late=True, junk=each) for each in _JUNK],
    HazardKind.RACE: [*_IN_TURN, *_SHUFFLED],
    HazardKind.MISSING_FENCE: [Schedule(stale=True, junk=each) for each in _JUNK],
}


class _Effect(Enum):
    NONE = auto()
    UNKNOWN = auto()
    CHANGES_THE_RESULT = auto()


class _Trial(NamedTuple):
    effect: _Effect
    suspects: list[Hazard]
    other: Run | None = None  # Only where rounding may explain how it ends.


def weigh_conflicts(
    launch: Launch, run: Run, buffers: range, outputs_of: Callable[[Run], tuple[str, ...]] | None = None
) -> Emulation:
    """`buffers` are those that hold results, and `outputs_of` stores them."""
    conflicts = list(run.suspicions.conflicts.values())
    unsettled = run.suspicions.left_running
    witnesses: dict[Witness, None] = {}
    for trial in _Trials(launch, buffers, run.suspicions.atomics_take_turns).of(conflicts, run.programs):
        if trial.effect is _Effect.CHANGES_THE_RESULT:
            witness = Witness(trial.suspects[0], len(trial.suspects) - 1)
            if not (trial.other and outputs_of):
                return Emulation(witnesses=(*witnesses, witness))
            programs, outputs = tuple(trial.other.programs), outputs_of(trial.other)
            witnesses[dataclasses.replace(witness, programs=programs, outputs=outputs)] = None
        if trial.effect is _Effect.UNKNOWN:
            unsettled = unsettled or (trial.suspects or [conflicts[0].hazard])[0]
    return Emulation(witnesses=tuple(witnesses), harmless=0 if unsettled else len(conflicts), unsettled=unsettled)


def _in_step(schedule: Schedule) -> Schedule:
    """The usual one, with the same junk unless that is all that differs."""
    usual = Schedule(junk=schedule.junk)
    return Schedule() if usual == schedule else usual


class _Trials:
    def __init__(self, launch: Launch, buffers: range, atomics_take_turns: bool) -> None:
        self.launch, self.buffers, self.atomics_take_turns = launch, buffers, atomics_take_turns

    def of(self, conflicts: Sequence[Conflict], ran: Sequence[int]) -> Iterator[_Trial]:
        if conflicts:  # One between clusters can hide another, at the same place, within a cluster.
            involved = dict.fromkeys(
                [*(program for each in conflicts for program in each.programs), *ran[:_NEIGHBOURS]]
            )
            yield from self._within_clusters(list(involved)[:_MOST_CLUSTERS])
        between = [each for each in conflicts if len(each.programs) == 2]
        for pair in list(dict.fromkeys(each.programs for each in between))[:_MOST_PAIRS]:
            suspects = [each.hazard for each in between if each.programs == pair]
            in_step = self._run(pair, Schedule())
            for order in (pair, pair[::-1]):
                yield _Trial(self._effect(in_step, self._run(order, Schedule(), batch_size=1), True), suspects)

    def _within_clusters(self, programs: Sequence[int]) -> Iterator[_Trial]:
        """Each cluster runs by itself if they touch each other's memory, so that only its own warps change places."""
        usual = self._run(programs, Schedule())
        if usual is None:
            yield _Trial(_Effect.UNKNOWN, [])
            return
        conflicts = usual.suspicions.conflicts.values()
        if any(len(each.programs) > 1 for each in conflicts):
            for program in programs:
                yield from self._within_clusters([program])
            return
        stores_differ = any(each.hazard.is_race_of_one_store for each in conflicts)
        for kind, schedules in _SCHEDULES.items():
            if not (suspects := [each.hazard for each in conflicts if each.hazard.kind is kind]):
                continue
            has_asynchronous_work = usual.suspicions.has_asynchronous_work
            more = _LATE_IN_TURN if has_asynchronous_work and kind in (HazardKind.RACE, HazardKind.MISSING_WAIT) else []
            for schedule in (*schedules, *more):
                other = self._run(programs, schedule)
                effect = self._effect(usual, other, reorders=bool(schedule.warp_order))
                if effect is not _Effect.CHANGES_THE_RESULT:
                    yield _Trial(effect, suspects)
                    continue
                assert other
                may_be_rounding = schedule.warp_order and stores_differ and not (usual.fault or other.fault)
                yield _Trial(effect, self._narrowed(suspects, programs, schedule), other if may_be_rounding else None)

    def _narrowed(self, suspects: list[Hazard], programs: Sequence[int], schedule: Schedule) -> list[Hazard]:
        """Those first of which an access read other values under that schedule. It keeps all if none did."""
        runs = [self._run(programs, each, notes_reads=True) for each in (_in_step(schedule), schedule)]
        usual, other = (each.suspicions.reads if each else {} for each in runs)
        changed = {line for line in usual.keys() & other.keys() if usual[line] != other[line]}
        reading = [each for each in suspects if {each.second.ptx_line, each.first and each.first.ptx_line} & changed]
        return reading or suspects

    def _run(
        self, programs: Sequence[int], schedule: Schedule, batch_size: int = 0, notes_reads: bool = False
    ) -> Run | None:
        try:
            return self.launch.run(
                programs, dataclasses.replace(schedule, notes_reads=notes_reads), batch_size or len(programs)
            )
        except GaveUp:
            return None

    def _effect(self, usual: Run | None, other: Run | None, reorders: bool) -> _Effect:
        """Atomics may take their turns in any order, so where that counts, a change in the result shows nothing."""
        if usual is None or other is None:
            return _Effect.UNKNOWN
        if usual.fault and other.fault:
            return _Effect.NONE
        pairs = [(usual.buffers[at], other.buffers[at]) for at in self.buffers]
        differing = {ours.name for ours, theirs in pairs if not np.array_equal(ours.data, theirs.data)}
        if not (differing or usual.fault or other.fault):
            return _Effect.NONE
        if self.atomics_take_turns and reorders:
            return _Effect.UNKNOWN
        is_rounding = reorders and not (usual.fault or other.fault) and differing <= usual.suspicions.sums_in_any_order
        return _Effect.UNKNOWN if is_rounding else _Effect.CHANGES_THE_RESULT
