"""`atom` and `red`. Lanes that meet at one address take their turns in the order of their threads."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from passlab.emulator.decoding import SCOPES, Decoder, Run, decodes
from passlab.emulator.instructions.floats import element_of, extreme
from passlab.emulator.instructions.moves import KINDS, VECTORS, note_poll, packed_operands
from passlab.emulator.machine import Machine, Strand
from passlab.emulator.regions import WIDEST, Buffer, Part
from passlab.emulator.rounding import doubled, flushed, rounded
from passlab.emulator.shadow import Manner
from passlab.emulator.stops import Unmodelled
from passlab.emulator.values import DTYPES, UNITS, Array, DType, bits_of, joined, split
from passlab.ptx.syntax import names_in

Update = Callable[..., Array]  # Of the old value and the operands.
_OF_INTEGERS: dict[str, Update] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1).astype(old.dtype),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.asarray(np.where(old == expected, new, old)),
}
OPERATIONS = tuple(_OF_INTEGERS)


def update_for(operation: str, element: DType, flushes: bool) -> Update:
    if element.kind in "iu":
        return _OF_INTEGERS[operation]
    if operation in ("min", "max"):
        return lambda old, value: extreme(old, value, is_min=operation == "min")
    if operation != "add":
        raise Unmodelled
    if element.itemsize == 2:
        return lambda old, value: rounded(doubled(old) + doubled(value), None, element, "rn")
    return (lambda old, value: flushed(flushed(old) + flushed(value))) if flushes else np.add


def apply_update(
    machine: Machine, part: Part, element: DType, update: Update, operands: list[Array]
) -> tuple[Array, bool]:
    """The access must have been noted. Returns what each lane found, and whether any lanes met."""
    cells, values = part.cells(), [split(part.flat(each), element) for each in operands]
    memories = [each.view(UNITS[part.access.size]).ravel() for each in part.region.targets(part.access.manner)]
    found, turns = np.empty(cells.shape, memories[0].dtype), _turns(cells, backwards=machine.schedule.warp_order < 0)
    for lanes in turns:
        found[lanes] = memories[0][cells[lanes]]
        old = split(found[lanes], element)
        new = update(old, *(each[lanes] for each in values))
        machine.changes += not np.array_equal(bits_of(old), bits_of(new))
        for memory in memories:
            memory[cells[lanes]] = joined(new)
    machine.work += len(turns) << 15
    return part.unflattened(found), len(turns) > 1


def _turns(cells: Array, backwards: bool) -> list[Array]:
    """The lanes, in sets within which no two have the same cell."""
    lanes = np.arange(len(cells))[:: -1 if backwards else 1]
    by_cell = lanes[np.argsort(cells[lanes], kind="stable")]
    turn = np.arange(len(cells)) - np.searchsorted(cells[by_cell], cells[by_cell])
    return np.split(by_cell[np.argsort(turn, kind="stable")], np.cumsum(np.bincount(turn))[:-1])


def note_meeting(machine: Machine, part: Part, operation: str, element: DType, is_used: bool) -> None:
    """Threads have met at an atomic, so its order may show."""
    is_sum = operation == "add" and element.kind not in "iu"
    if is_used or operation in ("exch", "cas") or (is_sum and not isinstance(part.region, Buffer)):
        machine.suspicions.atomics_take_turns = True
    elif is_sum and isinstance(part.region, Buffer):
        machine.suspicions.sums_in_any_order.add(part.region.name)


@decodes("atom", "red")
def _atomic(d: Decoder) -> Run:
    d.choice(("relaxed", "acquire", "release", "acq_rel"))
    d.choice(SCOPES)
    d.has("noftz")
    d.cache_policy()
    space, operation, kind = d.space(), d.one_of(OPERATIONS), d.one_of(KINDS)
    size, element = VECTORS.get(d.choice(VECTORS) or "", 1) * DTYPES[kind].itemsize, element_of(kind)
    results = d.vector() if d.instruction.opcode == "atom" else ()
    writers, read_address = [d.writer(each) for each in results], d.address()
    sources = [[d.reader(each, kind) for each in d.vector()] for _ in range(2 if operation == "cas" else 1)]
    is_used = any(name in d.names.used for name in names_in(results))
    in_shared, in_global = (update_for(operation, element, flushes=kind == "f32" and each) for each in (False, True))
    if size > WIDEST or any(len(each) * DTYPES[kind].itemsize != size for each in sources):
        raise Unmodelled("with that vector")

    def run(strand: Strand) -> None:
        machine, operands = strand.machine, [packed_operands(strand, each) for each in sources]
        found = np.zeros((1, 1), UNITS[size])
        for part in machine.memory.locate(
            space, machine.access(read_address(strand), size, strand.active, Manner.STRONG)
        ):
            meets_earlier = part.note_write(None)
            update = in_global if isinstance(part.region, Buffer) else in_shared
            old, lanes_meet = apply_update(machine, part, element, update, operands)
            found = np.where(part.active, old, found)
            if meets_earlier or lanes_meet:
                note_meeting(machine, part, operation, element, is_used)
        for at, write in enumerate(writers):
            write(strand, split(found, DTYPES[kind])[..., at])
        if is_used:
            note_poll(strand, space)

    return run
