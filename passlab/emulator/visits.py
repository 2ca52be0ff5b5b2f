"""Accesses to a block's shared memory, by another block or a TMA store, which must end before that block does."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from passlab.emulator.batch import Batch
from passlab.emulator.order import Order
from passlab.emulator.regions import Access
from passlab.emulator.shadow import Manner, Suspicions
from passlab.emulator.values import WARP, Array, first_of
from passlab.model.emulation import Hazard, HazardKind, Place
from passlab.ptx.syntax import Instruction


class _Visit(NamedTuple):
    time: int
    instruction: Instruction
    threads: Array


class Visits:
    def __init__(self, batch: Batch, order: Order) -> None:
        self.batch, self.order = batch, order
        self._last: dict[tuple[int, int], _Visit] = {}  # By the rank that is visited, and the line of the PTX.
        self._bulk_reads: dict[tuple[int, bytes], _Visit] = {}  # By agent, and the clusters in which it acts.
        self._gone: Array = np.zeros((1, batch.geometry.blocks), bool)

    def note(self, access: Access, rank: Array, active: Array) -> Array:
        """Returns the lanes that come too late. A copy is left out, since its block waits for it."""
        too_late = np.zeros((1, 1), bool)
        for visited in range(self.batch.geometry.blocks) if access.manner in (Manner.PLAIN, Manner.STRONG) else ():
            if (threads := active & (rank == visited) & (self.batch.rank != visited)).any():
                visit = _Visit(self.order.history.tick(), access.instruction, threads)
                self._last[visited, access.instruction.line] = visit
                too_late = too_late | (threads & self._gone[:, visited, None])
        return too_late

    def note_bulk_read(self, instruction: Instruction, agent: int, issuer: Array) -> None:
        self._bulk_reads[agent, issuer.any(1).tobytes()] = _Visit(self.order.history.tick(), instruction, issuer)

    def note_exits(self, exited: Array) -> None:
        if self.batch.geometry.blocks > 1:
            self._gone = np.asarray(self.batch.in_groups(exited, self.batch.geometry.block_threads).all(-1))

    def suspect(self, ending: Instruction, suspicions: Suspicions) -> None:
        """After the run: a visit is safe only if some warp of its host knew, before it exited, that it had ended."""
        batch, geometry, clocks = self.batch, self.batch.geometry, self.order.clocks
        known = clocks.reshape(len(clocks), geometry.blocks, -1, clocks.shape[2]).max(2)[:, :, : geometry.warps]
        for (visited, _), visit in self._last.items():
            if (unordered := visit.threads & (known[:, visited].repeat(WARP, 1) <= visit.time)).any():
                row, thread = first_of(unordered)
                program = batch.programs[row]
                first = geometry.site(visit.instruction, program, thread)
                second = geometry.site(ending, program, visited * geometry.block_threads)
                suspicions.add(Hazard(HazardKind.RACE, Place("shared", 0), first, second), (program,))
        for (agent, _), read in self._bulk_reads.items():
            if (unawaited := read.threads & (clocks[:, :, agent].max(1) <= read.time)[:, None]).any():
                row, thread = first_of(unawaited)
                first, second = (
                    geometry.site(each, batch.programs[row], thread) for each in (read.instruction, ending)
                )
                suspicions.left_running = Hazard(HazardKind.MISSING_WAIT, Place("shared", 0), first, second)
