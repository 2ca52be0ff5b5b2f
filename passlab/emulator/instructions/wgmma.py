"""Hopper's asynchronous matrix product.

The four warps of a warpgroup issue it together, and it reads shared memory and writes its registers at any time until
a wait. The order of the register accesses before it, which `wgmma.fence` is for, is left to ptxas.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence

import numpy as np

from passlab.emulator import fragments
from passlab.emulator.decoding import Decoder, Reader, Run, decodes
from passlab.emulator.fragments import ELEMENTS, Accumulator, Fragment, HalfOfFragment
from passlab.emulator.instructions.copies import committing, waiting
from passlab.emulator.instructions.warps import require_whole_warps
from passlab.emulator.machine import Machine, Strand, Value, settled
from passlab.emulator.memory import RANK_AT
from passlab.emulator.order import Queue
from passlab.emulator.regions import WIDEST, Access, Part
from passlab.emulator.shadow import Manner
from passlab.emulator.stops import Unmodelled
from passlab.emulator.tensor_map import swizzled
from passlab.emulator.values import HALVES, WARP, WARPGROUP, Array, collapsed, first_of
from passlab.model.emulation import Hazard, HazardKind

_HEIGHT, _DEPTH_BYTES = 64, 32
_SWIZZLES = np.array([16, 128, 64, 32])  # By a descriptor's two highest bits.


def _pieces(descriptor: Array, side: int, is_transposed: bool) -> Array:
    """The addresses of a matrix's 16-byte pieces, along a new last axis. `side` is its M or its N.

    They come row by row: rows of that side, or if it is transposed, rows of K.
    """
    fields = descriptor[..., None]
    start, leading, stride = ((fields >> at & 0x3FFF) << 4 for at in (0, 16, 32))
    width = _SWIZZLES[fields >> 62 & 3]
    is_plain = width == WIDEST
    row, piece = np.divmod(np.arange(side * _DEPTH_BYTES // WIDEST), side // 8 if is_transposed else 2)
    between_rows, between_columns = (
        (np.where(is_plain, leading, stride), np.where(is_plain, stride, leading))
        if is_transposed
        else (stride, leading)
    )
    column, within = np.divmod(piece * WIDEST, width)
    offset = row // 8 * between_rows + row % 8 * width + column * between_columns + within
    return swizzled(start + offset, width, base=fields >> 49 & 7)


class _SharedOperand:
    def __init__(self, d: Decoder, side: int, kind: str) -> None:
        self.read_descriptor, self.side, self.kind, self.is_transposed = d.source("s64"), side, kind, False

    def locate(self, strand: Strand, groups: Array) -> Part:
        """`groups` has a column for each warpgroup."""
        machine, batch = strand.machine, strand.machine.batch
        given = self.read_descriptor(strand)
        descriptors = batch.in_groups(given, WARPGROUP)
        if given.shape[1] > 1 and (groups & (descriptors != descriptors[..., :1]).any(-1)).any():
            raise Unmodelled("with a descriptor that differs within a warpgroup")
        pieces = _pieces(collapsed(descriptors[..., 0] * groups), self.side, self.is_transposed)
        threads = batch.thread[:, ::WARPGROUP].repeat(pieces.shape[2], 1)
        address = pieces.reshape(len(pieces), -1) + (threads // batch.geometry.block_threads << RANK_AT)
        active, agents = groups.repeat(pieces.shape[2], 1), machine.order.agents(Queue.WGMMA, threads // WARP)
        access = Access(machine.instruction, address, WIDEST, active, threads, agents, Manner.PROXY)
        (part,) = machine.memory.locate("shared", access)
        part.note_read()
        return part

    def matrix(self, machine: Machine, part: Part) -> Array:
        """With the axes cluster, warpgroup, side and K."""
        pieces = machine.read([part])
        values = fragments.factors(pieces, self.kind).reshape(len(pieces), machine.batch.threads // WARPGROUP, -1)
        if self.is_transposed:
            return values.reshape(*values.shape[:2], -1, self.side).swapaxes(2, 3)
        return values.reshape(*values.shape[:2], self.side, -1)


class _InFlight(Accumulator):
    def __init__(self, strand: Strand, before: Sequence[Value], compute: Callable[[], Array]) -> None:
        super().__init__()
        self._machine, self._instruction, self._threads = strand.machine, strand.machine.instruction, strand.active
        self._before: Sequence[Value] = before
        self._compute: Callable[[], Array] | None = compute
        self._was_read = False  # Too early, which makes it a suspect already.

    @property
    def matrix(self) -> Array:
        self.compute()
        return super().matrix

    def compute(self) -> None:
        if self._compute:
            self._matrix, self._compute = self._compute(), None

    def land(self) -> None:
        self.compute()
        self._before = ()

    @property
    def is_awaited(self) -> bool:
        return not self._before

    def is_abandoned_by(self, strand: Strand) -> bool:
        """Whether no register stands for it any longer. ptxas may then reuse those that it has yet to write."""
        if self._was_read or "registers" in vars(self) or not (self._threads & strand.active).any():
            return False
        held = (each.fragment if isinstance(each, HalfOfFragment) else each for each in strand.registers.values())
        return not any(isinstance(each, Fragment) and each.whole is self for each in held)

    def read(self, index: int) -> Array:
        if self.is_awaited:
            return self.registers[index]
        machine, threads, self._was_read = self._machine, self._threads, True
        hazard = Hazard(HazardKind.MISSING_WAIT, None, machine.site(threads, self._instruction), machine.site(threads))
        machine.suspicions.add(hazard, (machine.batch.programs[first_of(threads)[0]],))
        return settled(self._before[index]) if machine.schedule.late else self.registers[index]


def _watched_products(machine: Machine) -> list[_InFlight]:
    return []


def _require_products_kept(strand: Strand, continued: Accumulator | None) -> None:
    """A product that is `continued` in its own registers is no longer watched: the next one stands for it."""
    watched = strand.machine.part(_watched_products)
    watched[:] = [each for each in watched if each is not continued and not each.is_awaited]
    if any(each.is_abandoned_by(strand) for each in watched):
        raise Unmodelled("after the accumulator of another was overwritten before its wait, which can fault on a GPU")


class _Product:
    def __init__(self, d: Decoder) -> None:
        shape = next(filter(None, (re.fullmatch(r"m64n(\d+)k(\d+)", each) for each in d.modifiers)), None)
        if shape is None:
            raise Unmodelled
        d.need(shape[0])
        self.width, self.saturates = int(shape[1]), d.has("satfinite")
        self.result, self.left, right = (d.one_of(ELEMENTS) for _ in range(3))
        registers = d.vector()
        self.writers, self.holders = (
            [d.writer(each) for each in registers],
            [d.holder(each, "b32") for each in registers],
        )
        has_its_size = len(registers) * 8 == self.width * ELEMENTS[self.result].itemsize
        if not has_its_size or int(shape[2]) * ELEMENTS[self.left].itemsize != _DEPTH_BYTES:
            raise Unmodelled
        is_in_registers = bool(d.operands) and isinstance(d.operands[0], tuple)
        self.a_registers: list[Reader] = [d.reader(each, "b32") for each in d.vector()] if is_in_registers else []
        self.a = None if is_in_registers else _SharedOperand(d, _HEIGHT, self.left)
        self.b, self.read_adds = _SharedOperand(d, self.width, right), d.source("pred")
        self.sign = 1 if self.result == "s32" else d.number() * d.number()
        for operand in filter(None, (self.a, self.b)) if self.left in HALVES else ():
            operand.is_transposed = bool(d.number())

    def __call__(self, strand: Strand) -> None:
        require_whole_warps(strand)
        machine, batch = strand.machine, strand.machine.batch
        if batch.geometry.block_threads % WARPGROUP:
            raise Unmodelled("in a block that is not whole warpgroups")
        warps, groups = batch.warps_of(strand.active), batch.groups_of(strand.active, WARPGROUP)
        machine.order.meet(warps, groups.shape[1])
        before = [each(strand) for each in self.holders]
        _require_products_kept(strand, continued=fragments.as_accumulator(before))
        a = (
            self.a.locate(strand, groups)
            if self.a
            else fragments.operand(machine, [each(strand) for each in self.a_registers], 2, self.left)
        )
        adds = batch.in_groups(self.read_adds(strand), WARP)[:, :, :1, None]
        whole = _InFlight(
            strand, before, functools.partial(self._compute, machine, a, self.b.locate(strand, groups), before, adds)
        )
        agents = machine.order.agents(Queue.WGMMA, np.flatnonzero(warps.any(0)))
        machine.eventually(agents, whole.compute)
        machine.order.when_awaited(agents, whole.land)
        machine.part(_watched_products).append(whole)
        for index, write in enumerate(self.writers):
            write(strand, Fragment(whole, index))

    def _compute(self, machine: Machine, a: Part | Array, b: Part, before: Sequence[Value], adds: Array) -> Array:
        rhs = self.b.matrix(machine, b).swapaxes(2, 3)
        if isinstance(a, Part):
            assert self.a
            lhs = self.a.matrix(machine, a)
        else:
            lhs = a.reshape(len(a), -1, _HEIGHT, rhs.shape[2])
        product = (lhs if self.sign == 1 else -lhs) @ rhs
        addend = fragments.addend(machine, before, 16, self.width, self.result) if adds.any() else None
        if addend is not None and not adds.all():
            addend = np.where(adds, addend, addend.dtype.type(0))
        machine.work += product.size * 2
        return fragments.accumulated(
            product.reshape(len(product), -1, 16, self.width), addend, self.result, self.saturates
        )


@decodes("wgmma.mma_async.sync.aligned")
def _multiply(d: Decoder) -> Run:
    d.together, d.synchronises = WARPGROUP, True
    return _Product(d)


@decodes("wgmma.fence.sync.aligned")
def _fence(d: Decoder) -> Run:
    return require_whole_warps


@decodes("wgmma.commit_group.sync.aligned")
def _commit(d: Decoder) -> Run:
    d.together = WARP
    return committing(Queue.WGMMA)


@decodes("wgmma.wait_group.sync.aligned")
def _wait(d: Decoder) -> Run:
    d.together = WARP
    return waiting(d.number(), Queue.WGMMA)
