"""Whose fault it is that the emulator met a hazard or a fault. None means that it may show nothing of a real run.

The evidence is the reference: a kernel that it evaluates stays in its tensors, keeps its promises, and has no race
between programs. It does not see the threads of one program, nor the waits that a Gluon kernel writes for itself.
"""

from __future__ import annotations

from passlab.model.doubts import Doubt, OutOfBounds, Race, Unaligned, Undefined, Unmodelled
from passlab.model.emulation import Hazard, HazardKind, MachineFault, Owner, Positions, Trouble
from passlab.reference.evaluate import Evaluation
from passlab.reference.touches import positions_of

_BROKEN_PROMISES = (
    Undefined.ASSERTION_FAILS,
    Undefined.ASSUMPTION_IS_FALSE,
    Undefined.HINT_IS_FALSE,
    Undefined.DESCRIPTOR_NOT_ALIGNED,
    Undefined.TILE_NOT_ALIGNED,
)
_OF_ADDRESSES = (Trouble.MISALIGNED, Trouble.STRAY)


def owner_of_hazard(
    hazard: Hazard,
    reference: Evaluation | None,
    doubt: Doubt | None,
    positions: Positions | None,
    manages_shared: bool,
    is_concurrent: bool,
) -> Owner | None:
    """A kernel `is_concurrent` if, as written, its blocks or warps must wait for each other."""
    if hazard.is_in_global_memory:
        return Owner.KERNEL if isinstance(doubt, Race) or positions is Positions.DIFFERENT else Owner.EITHER
    if isinstance(doubt, (Undefined, OutOfBounds)) and not manages_shared:
        return None  # A gather beyond its tile reads what is there.
    if manages_shared and hazard.kind is HazardKind.MISSING_WAIT:
        return Owner.KERNEL
    if manages_shared and (reference is None or is_concurrent or hazard.kind is HazardKind.MISSING_FENCE):
        return Owner.EITHER
    return Owner.EITHER if doubt is Unmodelled.INLINE_ASSEMBLY else Owner.COMPILER


def positions_in_tiles(hazard: Hazard, reference: Evaluation | None) -> Positions | None:
    """For a race on a tensor within a program. A wrong lowering can make accesses that the kernel does not."""
    if not (reference and hazard.is_in_global_memory and hazard.is_race_within_a_block):
        return None
    assert hazard.first and hazard.place
    names = [buffer.name for buffer in reference.buffers]
    if hazard.is_race_of_one_store or hazard.place.name not in names:
        return None
    lines = {hazard.first.location, hazard.second.location}
    return positions_of(reference, names.index(hazard.place.name), hazard.place.offset, lines)


def own_mistake(reference: Evaluation | None, doubt: Doubt | None, is_of_addresses: bool) -> Doubt | None:
    """What the kernel does wrong that would explain a fault, be it on the emulator or on a GPU."""
    if isinstance(doubt, (OutOfBounds, Unaligned)) or doubt in _BROKEN_PROMISES:
        return doubt
    return reference.false_hint if reference and is_of_addresses else None


def owner_of_fault(
    fault: MachineFault, reference: Evaluation | None, doubt: Doubt | None, manages_shared: bool
) -> Owner | None:
    if own_mistake(reference, doubt, fault.trouble in _OF_ADDRESSES):
        return Owner.KERNEL
    if isinstance(doubt, Undefined):  # Undefined values are zeros here, and may be anything on a GPU.
        return None
    if reference is None:
        return Owner.EITHER
    if reference.used_junk and fault.place and fault.place.memory == "shared":  # As a gather beyond its tile does.
        return None
    # The reference leaves out what only synchronises, and the checks for overflow that `debug=True` turns on.
    is_unseen = fault.trouble is Trouble.ASSERTION or (manages_shared and fault.trouble not in _OF_ADDRESSES)
    return Owner.EITHER if is_unseen else Owner.COMPILER
