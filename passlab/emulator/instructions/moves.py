"""Moves between registers, conversions of addresses, and loads and stores."""

from __future__ import annotations

import numpy as np

from passlab.emulator.decoding import SCOPES, Decoder, Reader, Run, decodes
from passlab.emulator.fragments import Fragment, HalfOfFragment, rejoined
from passlab.emulator.machine import Strand
from passlab.emulator.memory import RANK_AT, window
from passlab.emulator.regions import WIDEST
from passlab.emulator.shadow import Manner
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import BITS, DTYPES, FLOATS, HALF_PAIRS, INTEGERS, Array, packed, split
from passlab.model.emulation import WINDOW_BITS
from passlab.ptx.syntax import Address

KINDS = (*BITS, *INTEGERS, *FLOATS, *HALF_PAIRS)
VECTORS = {"v2": 2, "v4": 4, "v8": 8}
_ORDERS = ("volatile", "relaxed", "acquire", "release")
_PRIORITIES = ("evict_normal", "evict_unchanged", "evict_first", "evict_last", "no_allocate")
PREFETCH_SIZES = ("L2::64B", "L2::128B", "L2::256B")
# Each of these groups says how to use the caches, which changes no value.
_CACHING = (
    ("ca", "cg", "cs", "lu", "cv", "wb", "wt"),
    ("nc",),
    [f"L1::{each}" for each in _PRIORITIES],
    [f"L2::{each}" for each in _PRIORITIES],
    PREFETCH_SIZES,
)


@decodes("mov")
def _move(d: Decoder) -> Run:
    kind, targets, sources = d.one_of(("pred", *KINDS)), d.vector(), d.vector()
    writers, count = [d.writer(each) for each in targets], max(len(targets), len(sources))
    part = kind if count == 1 else f"b{8 * DTYPES[kind].itemsize // count}"
    if part not in DTYPES or min(len(targets), len(sources)) != 1:
        raise Unmodelled("with those vectors")
    readers = [d.reader(each, part if sources[1:] else kind) for each in sources]
    write, read = writers[0], readers[0]
    # ptxas only renames a register that is moved, so this is no read of an accumulator that `wgmma` has yet to write.
    holders = [d.holder(each, part if sources[1:] else kind) for each in sources]
    hold, is_of_halves = holders[0], (part, count) == ("b16", 2)

    def pack(strand: Strand) -> None:
        fragment = rejoined(hold(strand), holders[1](strand)) if is_of_halves else None
        write(strand, fragment or packed([each(strand) for each in readers]))

    def unpack(strand: Strand) -> None:
        if is_of_halves and isinstance(fragment := hold(strand), Fragment):
            for at, each in enumerate(writers):
                each(strand, HalfOfFragment(fragment, at))
            return
        parts = split(read(strand), DTYPES[part])
        for at, each in enumerate(writers):
            each(strand, parts[..., at])

    return pack if sources[1:] else unpack if targets[1:] else lambda strand: write(strand, hold(strand))


@decodes("cvta")
def _convert_address(d: Decoder) -> Run:
    from_generic, start, _ = d.has("to"), window(d.space()), d.one_of(("u64",))
    return d.computes(lambda address: address - start if from_generic else address + start, "s64")


@decodes("isspacep")
def _is_in_space(d: Decoder) -> Run:
    space = d.one_of(("global", "shared", "local", "const"))
    if space == "global":
        return d.computes(
            lambda address: ~np.isin(address >> WINDOW_BITS << WINDOW_BITS, [window("shared"), window("local")]), "s64"
        )
    return d.computes(lambda address: address >> WINDOW_BITS << WINDOW_BITS == window(space), "s64")


@decodes("mapa")
def _map_to_block(d: Decoder) -> Run:
    d.has("shared::cluster")
    kind = d.one_of(("u32", "u64"))
    without_rank = ~np.array(0xFF << RANK_AT, DTYPES[kind])
    return d.computes(lambda address, rank: address & without_rank | rank << RANK_AT, kind, "u32")


@decodes("createpolicy.fractional")
def _create_policy(d: Decoder) -> Run:
    d.need("b64")
    for _ in range(2):
        d.choice([f"L2::{each}" for each in _PRIORITIES])
    return d.computes(lambda *fraction: np.zeros((1, 1), np.uint64), *["f32"] * (len(d.operands) - 1))


@decodes("prefetch")
def _prefetch(d: Decoder) -> Run:
    """It neither faults nor changes a value."""
    d.space()
    d.one_of(("L1", "L2", "L2::evict_last", "L2::evict_normal", "tensormap"))
    d.address()
    return lambda strand: None


class _Transfer:
    """What `ld` and `st` have in common."""

    def __init__(self, d: Decoder, address_at: int) -> None:
        d.has("weak")
        self.manner = Manner.STRONG if d.choice(_ORDERS) else Manner.PLAIN
        d.choice(SCOPES)
        for group in _CACHING:
            d.choice(group)
        d.cache_policy()
        self.space, self.count, self.kind = d.space(), VECTORS.get(d.choice(VECTORS) or "", 1), d.one_of(KINDS)
        self.size = self.count * DTYPES[self.kind].itemsize
        address = d.operands[address_at] if address_at < len(d.operands) else None
        symbol = d.names.symbols.get(address.base or "") if isinstance(address, Address) else None
        self.start = window(symbol.space) if symbol and self.space == "generic" else 0
        if symbol and self.space == "param":
            self.space = symbol.space
        if self.size > WIDEST:
            raise Unmodelled

    def address(self, d: Decoder) -> Reader:
        read, start = d.address(), self.start
        return (lambda strand: read(strand) + start) if start else read

    def require_count(self, registers: int) -> None:
        if registers != self.count:
            raise Unmodelled("with that vector")


@decodes("ld", "ldu")
def _load(d: Decoder) -> Run:
    load = _Transfer(d, address_at=1)
    writers, read_address, dtype = [d.writer(each) for each in d.vector()], load.address(d), DTYPES[load.kind]
    load.require_count(len(writers))

    def run(strand: Strand) -> None:
        machine = strand.machine
        access = machine.access(read_address(strand), load.size, strand.active, load.manner)
        values = split(machine.load(load.space, access), dtype)
        for at, write in enumerate(writers):
            write(strand, values[..., at])
        if load.manner is Manner.STRONG:
            note_poll(strand, load.space)

    return run


def note_poll(strand: Strand, space: str) -> None:
    strand.polled = True
    strand.machine.polls_global_memory |= space in ("global", "generic")
    strand.machine.polls_shared_memory |= space != "global"


@decodes("st")
def _store(d: Decoder) -> Run:
    store = _Transfer(d, address_at=0)
    read_address, readers = store.address(d), [d.reader(each, store.kind) for each in d.vector()]
    store.require_count(len(readers))
    if store.space in ("param", "const"):
        raise Unmodelled

    def run(strand: Strand) -> None:
        machine, values = strand.machine, packed_operands(strand, readers)
        machine.store(
            store.space, machine.access(read_address(strand), store.size, strand.active, store.manner), values
        )

    return run


def packed_operands(strand: Strand, readers: list[Reader]) -> Array:
    return packed([each(strand) for each in readers])


@decodes("passlab.tap")
def _tap(d: Decoder) -> Run:
    kind = d.one_of(BITS)
    write, read, number = d.target(), d.source(kind), d.number()

    def run(strand: Strand) -> None:
        if strand.machine.taps is None:
            raise Unmodelled
        write(strand, strand.machine.taps.pass_through(number, read(strand), strand.active))

    return run


@decodes("passlab.tap.shared")
def _tap_memory(d: Decoder) -> Run:
    _, number = d.target(), d.number()

    def run(strand: Strand) -> None:
        machine = strand.machine
        if machine.taps is None:
            raise Unmodelled
        by_block = machine.memory.shared.data[0].reshape(machine.batch.geometry.blocks, -1)
        machine.taps.look_at(number, by_block, strand.active)

    return run
