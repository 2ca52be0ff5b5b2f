"""What the emulator found."""

from __future__ import annotations

from passlab.model.emulation import Hazard, HazardKind, MachineFault, Place, Site, Trouble
from passlab.report.words import at_line, counted

# Where CUDA has words for a fault, they come first.
_TROUBLES = {
    Trouble.MISALIGNED: "misaligned address",
    Trouble.STRAY: "illegal memory access",
    Trouble.TRAP: "trap",
    Trouble.ASSERTION: "device-side assert triggered",
    Trouble.DEADLOCK: "deadlock: no thread can go on",
    Trouble.NOT_IN_MEMBER_MASK: "illegal instruction: the thread is not in its own member mask",
    Trouble.PART_OF_A_WARP: "illegal instruction: only part of a warp executes it",
    Trouble.NO_MBARRIER: "illegal instruction: no mbarrier is there, or it has been overwritten or invalidated",
    Trouble.MBARRIER_COUNT: "illegal instruction: a count of the mbarrier leaves its range",
    Trouble.BARRIER_OPERANDS: "illegal instruction: no such barrier, or a count that is not whole warps",
    Trouble.BAD_TENSOR_MAP: "illegal instruction: TMA does not take the rank, box or address of this tensor map",
    Trouble.BAD_BOX_ORIGIN: "illegal instruction: the box's innermost coordinate is no multiple of 16 bytes",
    Trouble.NEGATIVE_BOX_ORIGIN: "illegal instruction: a TMA store has a negative coordinate",
    Trouble.COPY_TOO_LONG: "illegal instruction: the source is longer than the copy",
    Trouble.BLOCK_HAS_EXITED: "cluster target block not present: the block whose shared memory this is has exited",
}
_HAZARDS = {
    HazardKind.RACE: "a race on {place}: nothing orders {first} and {second}",
    HazardKind.MISSING_WAIT: "a missing wait on {place}: nothing has waited for {first} before {second}",
    HazardKind.MISSING_FENCE: "a missing proxy fence on {place}: none lies between {first} and {second}",
    HazardKind.UNWRITTEN: "a read of {place}, which nothing has written: {second}",
}
_HAZARD_NAMES = {
    HazardKind.RACE: "a race",
    HazardKind.MISSING_WAIT: "a missing wait",
    HazardKind.MISSING_FENCE: "a missing proxy fence",
    HazardKind.UNWRITTEN: "a read of unwritten memory",
}
_LONGEST_NAME = 48


def trouble_words(trouble: Trouble) -> str:
    return _TROUBLES[trouble]


def hazard_name(kind: HazardKind) -> str:
    return _HAZARD_NAMES[kind]


def site_words(site: Site) -> str:
    name = site.instruction if len(site.instruction) <= _LONGEST_NAME else f"{site.instruction[:_LONGEST_NAME]}..."
    block = site.block if any(site.block[1:]) else max(site.block, default=0)
    return f"{name} by thread {site.thread} of block {block}{at_line(site.location)}"


def place_words(place: Place | None) -> str:
    if place is None:
        return "the accumulator's registers"
    if place.memory == "global" and place.name is None:
        return f"address {place.offset % 2**64:#x}"
    return f"byte {place.offset} of {place.name or f'{place.memory} memory'}"


def machine_fault_words(fault: MachineFault) -> str:
    words = f"{trouble_words(fault.trouble)}, in {site_words(fault.site)}"
    if fault.place is None:
        return words
    has_size = fault.trouble is Trouble.STRAY and (fault.place.name or fault.place.memory != "global")
    return f"{words}: {counted(fault.width, 'byte')} at {place_words(fault.place)}" + (
        f", which has {fault.place.size}" if has_size else ""
    )


def hazard_words(hazard: Hazard) -> str:
    first = site_words(hazard.first) if hazard.first else ""
    return _HAZARDS[hazard.kind].format(place=place_words(hazard.place), first=first, second=site_words(hazard.second))
