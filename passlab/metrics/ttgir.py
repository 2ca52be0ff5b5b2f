"""The figures that TTGIR shows, after any pass."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

from passlab.ir.listing import VALUE, Line, Listing
from passlab.ir.types import Shaped, bit_width
from passlab.layout.cost import Conversion, Cost
from passlab.layout.survey import Movement, moved_by_threads, with_its_whole
from passlab.model.launch import Location
from passlab.model.metrics import REGISTERS, SHARED_MEMORY, SHUFFLES, BankConflict, Dot, LayoutConversion, Loop
from passlab.model.target import Target

TO_SHARED = ("ttg.async_copy_global_to_local", "amdg.buffer_load_to_local")
TILE_LOADS = ("ttng.async_tma_copy_global_to_local", "ttng.async_tma_gather", "amdg.async_tdm_copy_global_to_local")
LOADS = ("tt.load", "amdg.buffer_load", *TO_SHARED, *TILE_LOADS)
_UNITS = {
    "ttng.tc_gen5_mma": "tcgen05",
    "ttng.tc_gen5_mma_scaled": "tcgen05",
    "ttng.warp_group_dot": "wgmma",
    "ttng.dot_async": "wgmma",
}
_UNITS_BY_LAYOUT = {"versionMajor = 3": "wgmma", "nvidia_mma": "mma.sync", "amd_mfma": "mfma", "amd_wmma": "wmma"}
_ROUTES = {
    Cost.NOTHING: REGISTERS,
    Cost.REGISTERS: REGISTERS,
    Cost.SHUFFLES: SHUFFLES,
    Cost.SHARED_MEMORY: SHARED_MEMORY,
}


def dots(listing: Listing) -> Iterator[Dot]:
    for line in listing.ops("tt.dot", "tt.dot_scaled", *_UNITS):
        layout = listing.types(line)[-1].layout or ""
        by_layout = (
            unit for sign, unit in _UNITS_BY_LAYOUT.items() if sign in layout and ("amd_" in layout) == ("amd_" in sign)
        )
        yield Dot(listing.location(line), _UNITS.get(line.op) or next(by_layout, "fma"))


def allocated_bytes(listing: Listing) -> int | None:
    """None until shared memory has been allocated."""
    header = next((line.text for line in listing.lines if line.text.startswith("module")), "")
    found = re.search(r'\.shared"? = (\d+)', header)
    return int(found[1]) if found else None


def conversions(listing: Listing, arch: Target) -> Iterator[LayoutConversion]:
    """Once memory is allocated, a conversion goes through it if it has been given some. Until then the layouts tell."""
    is_allocated = allocated_bytes(listing) is not None
    for line in listing.ops("ttg.convert_layout"):
        source, destination = listing.types(line)[-2:]
        tensor = "x".join([*map(str, source.shape), "ptr" if source.is_pointer else source.element])
        if "allocation.offset" in line.text:
            yield LayoutConversion(listing.location(line), tensor, SHARED_MEMORY)
            continue
        cost = _movement("convert_layout", source, destination, arch).cost
        least = _ROUTES[cost.cost] if isinstance(cost, Conversion) else None
        yield LayoutConversion(
            listing.location(line), tensor, None if is_allocated and least == SHARED_MEMORY else least
        )


def bank_conflicts(listing: Listing, arch: Target) -> Iterator[BankConflict]:
    """Not those of conversions, for which the lowering chooses a layout that the IR does not state."""
    allocations = [listing.types(line)[-1] for line in listing.ops("ttg.local_alloc")]
    for line in listing.ops("ttg.local_alloc", "ttg.local_store", "ttg.local_load", "ttg.async_copy_global_to_local"):
        name, types = line.op.partition(".")[2], [with_its_whole(each, allocations) for each in listing.types(line)]
        if len(types) == 2 and (ways := _movement(name, types[0], types[1], arch).ways or 1) > 1:
            yield BankConflict(listing.location(line), name, ways)


@functools.lru_cache(maxsize=4096)
def _movement(name: str, source: Shaped, destination: Shaped, arch: Target) -> Movement:
    return moved_by_threads(name, None, source, destination, arch)


def loops(listing: Listing) -> list[Loop]:
    """The copies of one loop, such as those of a warp-specialised kernel's partitions, count as one."""
    found: dict[Location | int, bool] = {}
    for position, line in enumerate(listing.lines):
        if line.op in ("scf.for", "scf.while"):
            key = listing.location(line) or position
            found[key] = found.get(key, False) or (line.op == "scf.for" and _is_pipelined(listing, position))
    return [Loop(key if isinstance(key, Location) else None, pipelined) for key, pipelined in found.items()]


def _is_pipelined(listing: Listing, position: int) -> bool:
    """It loads for later trips: into a ring of buffers, or with a copy of the load ahead of the loop."""
    body = list(_outside_loops(listing.body(position)))
    loads = [line for line in body if line.op in LOADS]
    slots = {line.results.strip() for line in body if _is_a_slot_of_a_ring(listing, line)}
    if any(slots.intersection(VALUE.findall(line.text)) for line in loads):
        return True
    depth = listing.lines[position].depth
    ahead = {line.loc for line in listing.lines[:position] if line.op in LOADS and line.depth == depth}
    return any(line.loc in ahead and listing.location(line) for line in loads)


def _outside_loops(lines: Iterator[Line]) -> Iterator[Line]:
    """Less what an inner loop holds, and the loads that start it off."""
    own: list[Line] = []
    inner_locs, inner_depth = set(), None
    for line in lines:
        if inner_depth is not None and line.depth > inner_depth:
            inner_locs.add(line.loc)
        else:
            inner_depth = line.depth if line.op == "scf.for" else None
            own.append(line)
    return (line for line in own if not (line.op in LOADS and line.loc in inner_locs))


def _is_a_slot_of_a_ring(listing: Listing, line: Line) -> bool:
    if line.op not in ("ttg.memdesc_index", "ttg.memdesc_subview"):
        return False
    ring, slot = listing.types(line)[-2:]
    is_a_barrier = slot.element == "i64" and slot.size <= 2
    return len(ring.shape) > len(slot.shape) and ring.shape[0] > 1 and not is_a_barrier


def buffer_bytes(listing: Listing) -> int:
    """Of all the buffers that it names, whether or not they live at one time."""
    buffers = (listing.types(line)[-1] for line in listing.ops("ttg.local_alloc"))
    return sum(each.size * bit_width(each.element) // 8 for each in buffers)
