"""The pass at which two compiles part in one respect: the first after which they never agree in it again.

Their pipelines are set side by side by the names of the passes. Where the TTGIR agrees to its end, the lowering is
what differs, or whatever follows it.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from passlab.ir.listing import Line, Listing
from passlab.ir.types import bit_width
from passlab.layout import LayoutError, parse_encoding
from passlab.metrics import ttgir
from passlab.metrics.differences import WIDEST, routes
from passlab.model.comparison import Aspect, Difference
from passlab.model.compiled import LOWERING_PASSES, Snapshot, Step
from passlab.model.launch import Location
from passlab.model.metrics import Relocate
from passlab.model.target import Target

_DESCRIPTOR_LOADS = ("tt.descriptor_load", "tt.descriptor_gather", "tt.experimental_descriptor_load")
_DESCRIPTOR_STORES = ("tt.descriptor_store", "tt.descriptor_scatter", "tt.experimental_descriptor_store")
_STORES = (
    *_DESCRIPTOR_STORES,
    "tt.store",
    "amdg.buffer_store",
    "ttng.async_tma_copy_local_to_global",
    "ttng.async_tma_scatter",
)
_BARRIER = re.compile(
    r"(?:gpu|ttg|nvvm|rocdl(?:\.s)?)\.(?:local_)?barrier0?\b(?!\.(?:arrive|signal))|\bbar\.sync|cluster[._]wait"
)


@dataclass(frozen=True)
class Compile:
    arch: Target
    trace: Sequence[Snapshot]
    read: Callable[[str], Listing]
    relocate: Relocate


def parting(difference: Difference, before: Compile, after: Compile) -> Step | None:
    aspect = difference.aspect
    if not (before.trace and after.trace):
        return None
    if aspect in (Aspect.REGISTERS, Aspect.SPILLS):
        return Step("amdgcn" if after.arch.is_amd else "cubin", 0)
    if aspect not in _STATES:
        return None
    old, new = (list(_history(side, difference)) for side in (before, after))
    if aspect in (Aspect.LOAD_WIDTH, Aspect.STORE_WIDTH) and (old[-1][1], new[-1][1]) != (
        difference.before,
        difference.after,
    ):
        is_by_tiles = (None in side[-1][1] for side in (old, new))  # type: ignore[operator]
        if len(set(is_by_tiles)) == 1:
            return after.trace[-1].step  # The layouts do not account for it; alignment or a mask does.
    if aspect is Aspect.BARRIERS:
        if len({any("membar" in str(step) for step, _ in side) for side in (old, new)}) > 1:
            # One release places them in a pass of its own, and the other in the lowering.
            old, new = ([each for each in side[:-1] if each[0].stage != "llir"] + side[-1:] for side in (old, new))
        return _first_to_part(old, new) or Step("llir", 0)
    return _first_to_part(old, new) or after.trace[-1].step


History = list[tuple[Step, object]]


def _history(side: Compile, difference: Difference) -> Iterator[tuple[Step, object]]:
    states: dict[str, object] = {}
    for each in side.trace:
        if each.step.name in LOWERING_PASSES and difference.aspect is not Aspect.BARRIERS:
            return
        if each.step.stage == "llir" and difference.aspect is Aspect.PIPELINING:  # Loops become branches there.
            return
        if each.blob not in states:
            states[each.blob] = _STATES[difference.aspect](side.read(each.blob), side, difference)
        yield each.step, states[each.blob]


def _first_to_part(old: History, new: History) -> Step | None:
    old_names, new_names = ([step.name for step, _ in side] for side in (old, new))
    moves: list[tuple[int | None, int | None]] = []
    for verb, old_from, old_to, new_from, new_to in difflib.SequenceMatcher(
        None, old_names, new_names, autojunk=False
    ).get_opcodes():
        olds, news = range(old_from, old_to), range(new_from, new_to)
        moves += zip(olds, news) if verb == "equal" else [*((at, None) for at in olds), *((None, at) for at in news)]
    parted: Step | None = None
    old_at = new_at = 0
    for old_next, new_next in moves:
        old_at, new_at = old_next or old_at, new_next or new_at
        if old[old_at][1] == new[new_at][1]:
            parted = None
        elif parted is None:
            parted = old[old_at][0] if new_next is None else new[new_at][0]
    return parted


def _is_there(location: Location | None, side: Compile, difference: Difference) -> bool:
    return side.relocate(location) == next(iter(difference.locations), None)


def _widths(listing: Listing, side: Compile, difference: Difference) -> object:
    names = (*ttgir.LOADS, *_DESCRIPTOR_LOADS) if difference.aspect is Aspect.LOAD_WIDTH else _STORES
    there = (line for line in listing.ops(*names) if _is_there(listing.location(line), side, difference))
    return tuple(sorted({_widest_by_layout(listing, line) for line in there}, key=lambda bits: bits or 0))


def _widest_by_layout(listing: Listing, line: Line) -> int | None:
    """The run of neighbours that a thread holds. 0 before there are layouts."""
    if re.search("tma|tdm|descriptor", line.op):
        return None
    types = listing.types(line)
    held = next((each for each in types if each.container == "tensor"), None)
    if held is None:
        scalar = re.search(r"!tt\.ptr<(\w+)", line.text)
        return max(bit_width(scalar[1]), 8) if scalar else 0
    element = held.pointee if held.is_pointer else types[-1].element
    try:
        own = parse_encoding(held.layout or "").to_linear(held.shape).bases["register"]
    except LayoutError:
        return 0
    run = 1
    while own and (axis := next((at for at, step in enumerate(own[0]) if step), None)) is not None:
        if tuple(run * (at == axis) for at in range(len(held.shape))) not in map(tuple, own):
            break
        run *= 2
    return min(run * max(bit_width(element), 8), WIDEST)


def _units(listing: Listing, side: Compile, difference: Difference) -> object:
    return {each.unit for each in ttgir.dots(listing) if _is_there(each.location, side, difference)}


def _is_pipelined(listing: Listing, side: Compile, difference: Difference) -> object:
    return any(each.pipelined for each in ttgir.loops(listing) if _is_there(each.location, side, difference))


def _ways(listing: Listing, side: Compile, difference: Difference) -> object:
    return max((each.ways for each in ttgir.bank_conflicts(listing, side.arch)), default=1)


def _shared(listing: Listing, side: Compile, difference: Difference) -> object:
    allocated = ttgir.allocated_bytes(listing)
    return ttgir.buffer_bytes(listing) if allocated is None else allocated


_STATES: dict[Aspect, Callable[[Listing, Compile, Difference], object]] = {
    Aspect.LOAD_WIDTH: _widths,
    Aspect.STORE_WIDTH: _widths,
    Aspect.MMA: _units,
    Aspect.PIPELINING: _is_pipelined,
    Aspect.BANK_CONFLICTS: _ways,
    Aspect.CONVERSIONS: lambda listing, side, _: routes(ttgir.conversions(listing, side.arch)),
    Aspect.SHARED: _shared,
    Aspect.BARRIERS: lambda listing, *_: len(_BARRIER.findall(listing.text)),
}
