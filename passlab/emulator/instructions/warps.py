"""Instructions by which the threads of a warp exchange values."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from passlab.emulator.decoding import Decoder, Run, decodes
from passlab.emulator.machine import Strand
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import WARP, Array, bits_of, spread
from passlab.model.emulation import Trouble

_LANES = np.arange(WARP, dtype=np.uint32)
_ALL = np.array([[0xFFFFFFFF]], np.uint32)
_REDUCTIONS = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def _by_warp(strand: Strand, values: Array) -> Array:
    return strand.machine.batch.in_groups(values, WARP)


def _flat(by_warp: Array) -> Array:
    return np.broadcast_to(by_warp, (*by_warp.shape[:2], WARP)).reshape(len(by_warp), -1)


def _ballot(strand: Strand, holds: Array) -> Array:
    """For each thread, a bit for each lane of its warp."""
    return _flat(np.packbits(_by_warp(strand, holds), -1, bitorder="little").view(np.uint32))


def members(d: Decoder) -> Callable[[Strand], Array]:
    """Takes the member mask, which is the last operand. Gives for each thread the lanes that take part with it."""
    operand = d.operands.pop() if d.operands else 0
    read, d.together = d.reader(operand, "b32"), WARP if operand in (-1, 0xFFFFFFFF) else 1

    def taking_part(strand: Strand) -> Array:
        machine, named = strand.machine, read(strand)
        if d.together == WARP and strand.active.shape[1] == 1:
            return _ALL
        machine.require(
            named >> machine.batch.lane.astype(np.uint32) & 1 == 1, strand.active, Trouble.NOT_IN_MEMBER_MASK
        )
        present = _ballot(strand, strand.active)
        if (strand.active & (named & ~present & ~_ballot(strand, machine.exited) != 0)).any():
            raise Unmodelled("where only some of its member mask execute it")
        return named & present

    return taking_part


@decodes("shfl.sync")
def _shuffle(d: Decoder) -> Run:
    mode, _, taking_part = d.one_of(("up", "down", "bfly", "idx")), d.one_of(("b32",)), members(d)
    write, *write_is_valid = (d.writer(each) for each in d.vector())
    read_value, read_lane, read_limits = d.source("b32"), d.source("s32"), d.source("s32")

    def run(strand: Strand) -> None:
        taking_part(strand)
        batch, value, given, limits = (
            strand.machine.batch,
            read_value(strand),
            read_lane(strand) & 31,
            read_limits(strand),
        )
        lane, segment = batch.lane, limits >> 8 & 31
        bound = lane & segment | limits & 31 & ~segment
        if mode == "idx":
            source = lane & segment | given & ~segment
        else:
            source = lane - given if mode == "up" else lane + given if mode == "down" else lane ^ given
        is_valid = source >= bound if mode == "up" else source <= bound
        thread = batch.thread + (source - lane) * is_valid
        if value.shape[1] > 1:
            value = value.take(thread[0], 1) if len(thread) == 1 else np.take_along_axis(value, thread, 1)
        write(strand, value)
        for each in write_is_valid:
            each(strand, is_valid)

    return run


@decodes("vote.sync")
def _vote(d: Decoder) -> Run:
    mode, taking_part = d.one_of(("all", "any", "uni", "ballot")), members(d)
    d.need("b32" if mode == "ballot" else "pred")
    write, read = d.target(), d.source("pred")

    def run(strand: Strand) -> None:
        voters = taking_part(strand)
        ayes = _ballot(strand, read(strand)) & voters
        results = {"ballot": ayes, "all": ayes == voters, "any": ayes != 0, "uni": (ayes == voters) | (ayes == 0)}
        write(strand, results[mode])

    return run


@decodes("activemask.b32")
def _active_mask(d: Decoder) -> Run:
    write = d.target()
    return lambda strand: write(strand, _ballot(strand, strand.active))


@decodes("redux.sync")
def _reduce(d: Decoder) -> Run:
    reduction, kind, taking_part = _REDUCTIONS[d.one_of(_REDUCTIONS)], d.one_of(("u32", "s32", "b32")), members(d)
    write, read = d.target(), d.source(kind)

    def run(strand: Strand) -> None:
        lanes, values = taking_part(strand), _by_warp(strand, read(strand))
        if not (strand.active & (lanes != _ALL)).any():
            write(strand, _flat(reduction.reduce(values, -1, values.dtype, keepdims=True)))
            return
        result = values
        for lane in range(WARP):  # Each thread starts from its own value, and takes in those of its fellows.
            is_fellow = (_by_warp(strand, lanes) >> lane & 1 == 1) & (lane != _LANES)
            result = np.where(is_fellow, reduction(result, values[..., lane, None]), result)
        write(strand, _flat(result))

    return run


@decodes("match")
def _match(d: Decoder) -> Run:
    d.need("sync")
    wants_all, kind, taking_part = d.one_of(("any", "all")) == "all", d.one_of(("b32", "b64")), members(d)
    write, *write_all_agree = (d.writer(each) for each in d.vector())
    read = d.source(kind)

    def run(strand: Strand) -> None:
        lanes, values = taking_part(strand), _by_warp(strand, bits_of(read(strand)))
        same = np.packbits(values[..., None] == values[..., None, :], -1, bitorder="little").view(np.uint32)
        agreeing = _flat(same[..., 0]) & lanes
        write(strand, agreeing * (agreeing == lanes) if wants_all else agreeing)
        for each in write_all_agree:
            each(strand, agreeing == lanes)

    return run


@decodes("elect.sync")
def _elect(d: Decoder) -> Run:
    """The ISA lets it choose any member. Hopper chooses the lowest."""
    taking_part, writers = members(d), [d.writer(each) for each in d.vector()]
    if len(writers) != 2:
        raise Unmodelled("with that destination")

    def run(strand: Strand) -> None:
        batch, lanes = strand.machine.batch, taking_part(strand)
        leader = (np.frexp(lanes & -lanes)[1] - 1).astype(np.uint32)
        writers[0](strand, leader)
        writers[1](strand, spread(leader == batch.lane, batch.threads))

    return run


@decodes("bar.warp.sync")
def _meet(d: Decoder) -> Run:
    taking_part = members(d)

    def run(strand: Strand) -> None:
        taking_part(strand)

    return run


def require_whole_warps(strand: Strand) -> None:
    """For an instruction that is `.aligned`."""
    if strand.guard is not None and strand.active.shape[1] > 1:
        strand.machine.require(_ballot(strand, strand.active) == _ALL, strand.active, Trouble.PART_OF_A_WARP)
