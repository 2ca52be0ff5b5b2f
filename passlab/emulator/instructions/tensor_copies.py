"""TMA: copies of a box of a tensor, between global and shared memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from passlab.emulator import tensor_map
from passlab.emulator.decoding import Decoder, Run, decodes
from passlab.emulator.instructions.atomics import OPERATIONS, apply_update, note_meeting, update_for
from passlab.emulator.instructions.conversions import to_tf32
from passlab.emulator.instructions.copies import write_eventually
from passlab.emulator.instructions.mbarriers import MBarriers
from passlab.emulator.machine import Machine, Strand
from passlab.emulator.memory import RANK_AT
from passlab.emulator.order import Queue
from passlab.emulator.regions import WIDEST, Access, Part
from passlab.emulator.shadow import Manner
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import UNITS, WARP, Array, collapsed, joined, split, spread
from passlab.model.emulation import Trouble
from passlab.ptx.syntax import Address

_RANKS = {f"{rank}d": rank for rank in range(1, tensor_map.MOST_DIMENSIONS + 1)}
_SHAPING = ["rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode", "box_dim", "element_stride"]
_NAN_FILL = 0x7FF7  # In each 16 bits.
_SHARED_ALIGNMENT, _LONGEST_SIDE = 128, 256


class _Box:
    """The copy that one thread issues, in those clusters whose tensor maps have the same box.

    Its columns are the box's pieces, in the order in which they lie in shared memory before they are swizzled.
    """

    def __init__(self, machine: Machine, thread: int, rows: Array, maps: Array, origin: list[Array]) -> None:
        self.machine, self.thread, self.rows, self.maps, self.origin = machine, thread, rows, maps, origin
        self.issuer = rows & (machine.batch.thread == thread)
        self.form = form = maps[rows.argmax() % len(maps), 0]
        self.sides = form["box_dim"][: len(origin)].tolist()
        if form["interleave_layout"] or form["elemtype"] >= len(tensor_map.ELEMENTS) or form["swizzle_mode"] > 3:
            raise Unmodelled("with that kind of tensor map")
        self.element, self.swizzle = tensor_map.ELEMENTS[form["elemtype"]], WIDEST << int(form["swizzle_mode"])
        self.size = math.prod(self.sides) * self.element.itemsize
        self._validate()

    def _validate(self) -> None:
        machine, maps, rank, line = self.machine, self.maps, len(self.sides), self.sides[0] * self.element.itemsize
        is_shaped = self.form["rank"] == rank - 1 and 0 < min(self.sides) <= max(self.sides) <= _LONGEST_SIDE
        if not is_shaped or line % WIDEST or (self.swizzle > WIDEST and line > self.swizzle):
            machine.fault(Trouble.BAD_TENSOR_MAP, self.issuer)
        if line < self.swizzle or (self.form["element_stride"][:rank] != 1).any():
            raise Unmodelled("with that kind of tensor map")
        machine.require(maps["global_address"] % WIDEST == 0, self.issuer, Trouble.BAD_TENSOR_MAP)
        machine.require(self.origin[0] * self.element.itemsize % WIDEST == 0, self.issuer, Trouble.BAD_BOX_ORIGIN)
        if (self.rows & (maps["global_stride"][..., : rank - 1] % WIDEST != 0).any(-1)).any():
            raise Unmodelled("with a stride that is not a multiple of 16 bytes")
        if (self.rows & (maps["global_dim"][..., :rank] == 0).any(-1)).any():
            raise Unmodelled("of an empty tensor")

    def only_in(self, rows: Array) -> _Box:
        return _Box(self.machine, self.thread, rows, self.maps, self.origin)

    def own(self, values: Array) -> Array:
        return _column(values, self.thread)

    def agent(self, queue: Queue) -> int:
        return int(self.machine.order.agents(queue, np.array(self.thread // WARP)))

    def _access(self, address: Array, size: int, active: Array, agent: int, manner: Manner) -> Access:
        threads = np.full((1, self.size // size), self.thread)
        return Access(self.machine.instruction, address, size, active, threads, np.array([[agent]]), manner)

    def in_shared(self, space: str, start: Array, agent: int) -> Part:
        self.machine.require(start % _SHARED_ALIGNMENT == 0, self.issuer, Trouble.MISALIGNED)
        addresses = tensor_map.swizzled(start + np.arange(0, self.size, WIDEST), self.swizzle)
        return self.machine.memory.locate(space, self._access(addresses, WIDEST, self.rows, agent, Manner.PROXY))[0]

    def in_global(self, agent: int, manner: Manner, is_store: bool) -> Access:
        """Active where the box lies in the tensor. Hopper stores 16 bytes at a time, even across the end of a row."""
        width = self.element.itemsize
        row_bytes = self.maps["global_dim"][..., 0].astype(np.int64) * width
        piece = width if (self.rows & (row_bytes % WIDEST != 0)).any() else WIDEST
        offset = self.origin[0] * width + np.arange(0, self.sides[0] * width, piece)
        inside = self.rows & (offset >= 0) & (offset < (row_bytes + -row_bytes % WIDEST if is_store else row_bytes))
        for axis in range(1, len(self.sides)):
            index = self.origin[axis] + np.arange(self.sides[axis])
            fits = (index >= 0) & (index < self.maps["global_dim"][..., axis])
            offset = _outer(np.add, index * self.maps["global_stride"][..., axis - 1], offset)
            inside = _outer(np.logical_and, fits, inside)
        return self._access(self.maps["global_address"] + offset, piece, inside, agent, manner)

    def fetch(self) -> Array:
        """The box in 16-byte pieces. Like `cp.async`, it reads global memory at once."""
        access = self.in_global(self.agent(Queue.OWN), Manner.PROXY, is_store=False)
        fill = np.full(8, _NAN_FILL * self.form["fill_mode"], np.uint16).view(UNITS[access.size])[:1]
        values = self.machine.load("global", access) if access.active.any() else fill[None]
        if self.form["elemtype"] in (tensor_map.TF32, tensor_map.TF32_FTZ):
            values = joined(to_tf32(split(values, self.element), "rn"))
        if not access.active.all():
            values = np.where(access.active, values, fill)
        return np.ascontiguousarray(values).view(UNITS[WIDEST])


def _outer(combine: np.ufunc, slow: Array, fast: Array) -> Array:
    both = combine(slow[:, :, None], fast[:, None, :])
    return both.reshape(len(both), -1)


def _column(values: Array, thread: int) -> Array:
    return collapsed(values[:, thread % values.shape[1], None])


def _boxes(d: Decoder) -> Callable[[Strand], Iterator[_Box]]:
    """Takes the operand that names a tensor map and a box's origin."""
    rank, operand = _RANKS[d.one_of(_RANKS)], d.operand()
    d.has("tile")
    if not isinstance(operand, Address) or len(operand.coordinates) != rank:
        raise Unmodelled("with those coordinates")
    read_map, read_origin = d.address_reader(operand), [d.reader(each, "s32") for each in operand.coordinates]

    def boxes(strand: Strand) -> Iterator[_Box]:
        machine = strand.machine
        for thread in np.flatnonzero(spread(strand.active, machine.batch.threads).any(0)).tolist():
            rows = _column(strand.active, thread)
            maps = _read_maps(machine, _column(read_map(strand), thread), rows, thread)
            origin = [_column(each(strand), thread).astype(np.int64) for each in read_origin]
            while rows.any():
                is_alike = maps[_SHAPING] == maps[_SHAPING][rows.argmax() % len(maps)]
                yield _Box(machine, thread, collapsed(rows & is_alike), maps, origin)
                rows = rows & ~is_alike

    return boxes


def _read_maps(machine: Machine, address: Array, rows: Array, thread: int) -> Array:
    pieces = np.arange(0, tensor_map.SIZE, WIDEST)[None]
    threads = np.full(pieces.shape, thread)
    access = Access(machine.instruction, address + pieces, WIDEST, rows, threads, threads // WARP)
    return np.ascontiguousarray(machine.load("generic", access)).view(tensor_map.FIELDS)


@decodes("cp.async.bulk.tensor")
def _copy_tensor(d: Decoder) -> Run:
    d.cache_policy()
    return _store(d, operation=None) if d.has("bulk_group") else _load(d)


@decodes("cp.reduce.async.bulk.tensor")
def _reduce_into_tensor(d: Decoder) -> Run:
    d.cache_policy()
    d.need("bulk_group")
    return _store(d, d.one_of(OPERATIONS))


def _load(d: Decoder) -> Run:
    space, d.synchronises = d.space(), True
    d.need("global", "mbarrier::complete_tx::bytes")
    read_target, boxes, read_barrier = d.address(), _boxes(d), d.address()
    read_ranks = d.source("u16") if d.has("multicast::cluster") else None

    def deliver(box: _Box, values: Array, target: Array, barrier_address: Array) -> None:
        machine = box.machine
        for barrier, issuer in machine.part(MBarriers).live(space, barrier_address, box.issuer):
            box_here = box if (issuer == box.issuer).all() else box.only_in(_column(issuer, box.thread))
            write_eventually(machine, box_here.in_shared(space, target, barrier.agent), values)
            barrier.deliver_bytes(issuer, box.size)

    def run(strand: Strand) -> None:
        for box in boxes(strand):
            values, addresses = box.fetch(), [box.own(each(strand)) for each in (read_target, read_barrier)]
            if read_ranks is None:
                deliver(box, values, *addresses)
                continue
            for rank in range(strand.machine.batch.geometry.blocks):
                if (rows := box.rows & (box.own(read_ranks(strand)) >> rank & 1 == 1)).any():
                    deliver(
                        box.only_in(rows), values, *(each % (1 << RANK_AT) + (rank << RANK_AT) for each in addresses)
                    )

    return run


def _store(d: Decoder, operation: str | None) -> Run:
    d.need("global", "shared::cta")
    boxes, read_source = _boxes(d), d.address()

    def run(strand: Strand) -> None:
        for box in boxes(strand):
            for coordinate in box.origin:
                strand.machine.require(coordinate >= 0, box.issuer, Trouble.NEGATIVE_BOX_ORIGIN)
            _store_box(box, box.own(read_source(strand)), operation)

    return run


def _store_box(box: _Box, start: Array, operation: str | None) -> None:
    machine, reader, writer = box.machine, box.agent(Queue.BULK_READ), box.agent(Queue.BULK_WRITE)
    source = box.in_shared("shared", start, reader)
    access = box.in_global(writer, Manner.STRONG if operation else Manner.PROXY, is_store=True)
    targets = machine.memory.locate("global", access) if access.active.any() else []
    update = update_for(operation, box.element, box.form["elemtype"] == tensor_map.F32_FTZ) if operation else None

    def values() -> Array:
        return np.ascontiguousarray(machine.read([source])).view(UNITS[access.size])

    def write() -> None:
        for target in targets:
            if update is None:
                target.write(taken[0])
            elif apply_update(machine, target, box.element, update, taken)[1] and operation:
                note_meeting(machine, target, operation, box.element, is_used=False)
        machine.changes += 1

    source.note_read()
    for target in targets:
        if target.note_write(None if operation else values()) and operation:
            note_meeting(machine, target, operation, box.element, is_used=False)
    taken: list[Array] = []
    machine.eventually(np.array([reader]), lambda: taken.append(values()))
    machine.eventually(np.array([writer]), write)
    machine.memory.visits.note_bulk_read(machine.instruction, reader, box.issuer)
