"""Runs the strands of one batch: it splits them where threads part, and merges them where they meet."""

from __future__ import annotations

import random
import time
from dataclasses import dataclass

import numpy as np

from passlab.emulator.decoding import Blocked, Exit, Jump, Outcome
from passlab.emulator.machine import Machine, Strand, Value, settled
from passlab.emulator.program import Program, Step
from passlab.emulator.stops import GaveUp, Unmodelled
from passlab.emulator.values import EVERYONE, WARP, WARPGROUP, Array, collapsed, first_of
from passlab.model.emulation import CannotEmulate, NotModelled, Trouble

_WORK_OF_A_STEP = 4096  # What Python spends on an instruction, in values that NumPy computes meanwhile.


@dataclass(eq=False)
class _Entry:
    strand: Strand
    blocked_at: int = -1  # The progress when it last could not go on.
    asleep_at: int = -1  # The machine's changes when it was found to spin.
    yielded_at: int = 0  # The progress when it last polled and branched back.
    awaits_its_group: bool = False


class Scheduler:
    def __init__(self, program: Program, machine: Machine, deadline: float) -> None:
        self.program, self.machine, self.deadline = program, machine, deadline
        self._direction = machine.schedule.warp_order
        self._dice = random.Random(machine.schedule.shuffle) if machine.schedule.shuffle else None
        self._entries: list[_Entry] = []
        self._executed = 0
        self._last_spins: dict[tuple[int, bytes], tuple[int, dict[str, Value]]] = {}

    @property
    def _progress(self) -> int:
        return self._executed + self.machine.arrivals

    def run(self) -> None:
        """Raises Faulted, GaveUp or MustWatch."""
        machine = self.machine
        try:
            self._add(Strand(machine, 0, EVERYONE, {}))
            while self._entries:
                if time.monotonic() > self.deadline:
                    raise GaveUp(CannotEmulate.TOO_SLOW)
                self._take_turn(self._next())
            machine.order.finish_all()
            machine.memory.visits.suspect(machine.instruction, machine.suspicions)
        except Unmodelled as error:
            raise GaveUp(NotModelled(f"{machine.instruction.name} {error}".strip())) from None
        machine.work += self._executed * (_WORK_OF_A_STEP + machine.batch.rows * machine.batch.threads)

    def _next(self) -> _Entry:
        progress, changes = self._progress, self.machine.changes
        ready = [each for each in self._entries if each.blocked_at != progress and each.asleep_at != changes]
        if not ready:
            self._report_deadlock()
        if self._dice:
            chosen = _warp_of(self._dice.choice(ready).strand)
            ready = [each for each in ready if _warp_of(each.strand) == chosen]
        entry = min(ready, key=self._priority) if len(ready) > 1 else ready[0]
        self._entries.remove(entry)
        return entry

    def _priority(self, entry: _Entry) -> tuple[int, int, int]:
        warp = self._direction and self._direction * _warp_of(entry.strand)
        return entry.yielded_at, warp, self.program.ranks[entry.strand.pc]

    def _report_deadlock(self) -> None:
        """A strand that spins is the likelier cause; the others may only be waiting for it."""
        stuck = max(self._entries, key=lambda each: (each.awaits_its_group, each.asleep_at))
        self.machine.instruction = self.program.kernel.instructions[stuck.strand.pc]
        if stuck.awaits_its_group:  # The ISA lets the threads of a warp meet at different copies of some instructions.
            raise Unmodelled("where only part of a warp or warpgroup reaches it")
        self.machine.fault(Trouble.DEADLOCK, stuck.strand.mask)

    def _take_turn(self, entry: _Entry) -> None:
        strand = entry.strand
        outcome, awaits_its_group = self._execute(strand)
        staying = strand.mask
        match outcome:
            case Blocked(threads):
                self._add(_part_of(strand, threads, strand.pc - 1), self._progress, awaits_its_group)
                staying = staying & ~threads
            case Exit(threads):
                self.machine.exited = collapsed(self.machine.exited | threads)
                self.machine.memory.visits.note_exits(self.machine.exited)
                self.machine.changes += 1
                staying = staying & ~threads
            case Jump(targets):
                for target, threads in targets:
                    self._jump(strand, target, threads)
                    staying = staying & ~threads
        if outcome is None:
            self._add(strand)
        elif staying.any():
            self._add(_part_of(strand, staying, strand.pc))

    def _execute(self, strand: Strand) -> tuple[Outcome, bool]:
        """Runs up to a stop, and leaves `pc` after the last instruction tried. The flag is for a split group."""
        machine, program, steps, registers = self.machine, self.program, self.program.steps, strand.registers
        is_alone = not (self._entries or self._direction)
        pc = start = strand.pc
        whole_groups, awaits_its_group = 1, False
        outcome: Outcome
        while True:
            if (step := steps[pc]) is None:
                machine.instruction = program.kernel.instructions[pc]
                step = program.step(pc)
            if step.stores and self._dice and pc > start:
                outcome = None
                break
            machine.instruction = step.instruction
            pc += 1
            if step.together > whole_groups:
                if (incomplete := self._incomplete(strand, step.together)) is not None:
                    if not (strand.mask & ~incomplete).any():
                        outcome, awaits_its_group = Blocked(strand.mask), True
                    else:
                        outcome, awaits_its_group = self._part_ways(strand, incomplete, pc - 1), True
                    break
                whole_groups = step.together
            outcome = step.run(strand) if step.guard is None else _run_guarded(step, strand)
            if outcome is not None:
                break
            for name in step.dying:
                registers.pop(name, None)
            if step.is_a_stop and not is_alone:
                break
        strand.pc = pc
        is_stuck = isinstance(outcome, Blocked) and not (strand.mask & ~outcome.threads).any()
        self._executed += pc - start - is_stuck
        return outcome, awaits_its_group

    def _part_ways(self, strand: Strand, incomplete: Array, pc: int) -> Blocked:
        """The whole groups have not run the instruction either, so they become a strand that will."""
        self._entries.append(_Entry(_part_of(strand, strand.mask & ~incomplete, pc)))
        self._entries[-1].strand.polled = strand.polled
        strand.mask = incomplete
        return Blocked(incomplete)

    def _incomplete(self, strand: Strand, size: int) -> Array | None:
        """The strand's threads whose group has living members elsewhere."""
        if strand.mask.shape[1] == 1:
            return None
        present = self.machine.batch.in_groups(strand.mask | self.machine.exited, size).all(-1)
        incomplete = strand.mask & ~present.repeat(size, 1)
        return incomplete if incomplete.any() else None

    def _jump(self, strand: Strand, target: int, threads: Array) -> None:
        jumping = _part_of(strand, threads, target)
        if not (strand.polled and self.program.ranks[target] <= self.program.ranks[strand.pc - 1]):
            self._add(jumping)
            return
        jumping.polled = False
        key, now = (target, jumping.mask.tobytes()), (self.machine.changes, dict(jumping.registers))
        before, self._last_spins[key] = self._last_spins.get(key), now
        spins = before is not None and before[0] == now[0] and _are_same(before[1], now[1], jumping.mask)
        self._entries.append(_Entry(jumping, asleep_at=now[0] if spins else -1, yielded_at=self._progress))

    def _add(self, strand: Strand, blocked_at: int = -1, awaits_its_group: bool = False) -> None:
        if self._direction and not awaits_its_group:
            warps = np.flatnonzero(self.machine.batch.warps_of(strand.mask).any(0))
            if len(warps) > 1:
                for warp in warps:
                    self._add(_part_of(strand, strand.mask & (self.machine.batch.warp == warp), strand.pc), blocked_at)
                return
        for other in self._entries:
            if other.strand.pc == strand.pc and self._may_merge(other, strand, awaits_its_group):
                self._entries[self._entries.index(other)] = _Entry(_merged(other.strand, strand))
                return
        self._entries.append(_Entry(strand, blocked_at, awaits_its_group=awaits_its_group))

    def _may_merge(self, other: _Entry, strand: Strand, awaits_its_group: bool) -> bool:
        if other.yielded_at:
            return False
        if not self._direction:
            return not awaits_its_group or other.awaits_its_group
        step = self.program.steps[strand.pc]
        warps = WARPGROUP // WARP if awaits_its_group and step and step.together == WARPGROUP else 1
        return _warp_of(other.strand) // warps == _warp_of(strand) // warps


def _run_guarded(step: Step, strand: Strand) -> Outcome:
    assert step.guard
    guard, mask = step.guard(strand), strand.mask
    active = guard if mask is EVERYONE else guard & mask
    if not active.any():
        return None
    if active.all() if mask is EVERYONE else (active == mask).all():
        return step.run(strand)
    strand.guard, strand.active = guard, active
    outcome = step.run(strand)
    strand.guard, strand.active = None, mask
    return outcome


def _warp_of(strand: Strand) -> int:
    return first_of(strand.mask)[1] // WARP


def _simplest(mask: Array) -> Array:
    if mask.all():
        return EVERYONE
    mask = collapsed(mask)
    return mask[:, :1] if (mask == mask[:, :1]).all() else mask


def _part_of(strand: Strand, threads: Array, pc: int) -> Strand:
    is_whole = threads is strand.mask
    part = Strand(strand.machine, pc, threads if is_whole else _simplest(threads), dict(strand.registers))
    part.polled = strand.polled
    return part


def _merged(ours: Strand, theirs: Strand) -> Strand:
    registers = ours.registers | theirs.registers
    for name, value in ours.registers.items():
        if registers[name] is not value:
            registers[name] = np.where(ours.mask, settled(value), settled(registers[name]))
    merged = Strand(ours.machine, ours.pc, _simplest(ours.mask | theirs.mask), registers)
    merged.polled = ours.polled or theirs.polled
    return merged


def _are_same(before: dict[str, Value], now: dict[str, Value], threads: Array) -> bool:
    return before.keys() == now.keys() and all(
        value is before[name] or not (threads & (settled(value) != settled(before[name]))).any()
        for name, value in now.items()
    )
