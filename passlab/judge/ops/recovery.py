"""Finds the map that the PTX of an op really implements, by running it alone on values that encode their own index."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable

import numpy as np

from passlab.ir import edits
from passlab.ir.tree import Block, Op, Value, kernel_of
from passlab.ir.types import bit_width, shaped
from passlab.judge.ops.reading import Places, places_of
from passlab.judge.ops.tapping import Tap, Tapped, is_shared, lower
from passlab.layout.gf2 import all_sums
from passlab.model.cell import Cell
from passlab.model.compiled import Binary
from passlab.model.guilty_op import Bases, RecoveredMap, Window
from passlab.model.launch import Call
from passlab.reference.numbers import Array
from passlab.session.session import Session

_NOTHING = -1
_WINDOW_BITS = 3  # Along each of its two sides.
# Each is given the op, the numbers of its source's elements, and its result's shape.
_MOVES: dict[str, Callable[[Op, Array, tuple[int, ...]], Array]] = {
    **dict.fromkeys(
        ("ttg.convert_layout", "ttg.local_alloc", "ttg.local_store", "ttg.local_load", "tt.reshape", "tt.expand_dims"),
        lambda op, source, shape: source.reshape(shape),
    ),
    "tt.broadcast": lambda op, source, shape: np.broadcast_to(source, shape),
    "tt.trans": lambda op, source, shape: source.transpose(op.integers("order")),
    "tt.split": lambda op, source, shape: source[..., 0],
    "tt.join": lambda op, source, shape: np.stack([source, source], -1),
}


def recover_map(session: Session, cell: Cell, like: Binary, module: Op, op: Op) -> RecoveredMap | None:
    """None for an op that does more than move data, or that keeps its promise when it is alone."""
    if op.kind not in _MOVES or not op.operands or shaped(op.operands[0].type).is_pointer:
        return None
    alone, source, target = _alone(module, op)
    tapped = lower(session, cell, like, alone, [source, target], fed=source)
    if tapped is None:
        return None
    threads, registers = like.threads * math.prod(like.cluster), tapped.registers()
    given, taken = (places_of(each.value, registers.get(each, 0), threads) for each in (source, target))
    if given is None or taken is None or (real := _origins(tapped, given, taken)) is None:
        return None
    before, shape = (shaped(each.value.type).shape for each in (source, target))
    origins = _MOVES[op.kind](op, np.arange(math.prod(before)).reshape(before), shape).ravel()
    if (is_wrong := real != origins[taken.elements]).any():
        promised, found = (_bases(each, taken, before) for each in (origins[taken.elements], real))
        assert promised
        window = _window(origins, taken.elements[is_wrong], real[is_wrong], before, shape)
        return RecoveredMap(before, shape, promised, found, int(is_wrong.sum()), is_wrong.size, window)
    return None


def _alone(module: Op, op: Op) -> tuple[Op, Tap, Tap]:
    """A kernel with no arguments and that op, and the taps on what it takes and on what it gives."""
    copy = module.clone()
    kernel = kernel_of(copy)
    assert kernel
    dialect = next(name for name in copy.attributes if name.endswith(".num-warps")).partition(".")[0]
    made = [_blank(each.type, dialect) for each in op.operands[: 1 + (op.kind == "ttg.local_store")]]
    operands = [each.results[0] for each in made] * (2 if op.kind == "tt.join" else 1)
    moving = Op.make(op.name, operands, [_mutable(each.type) for each in op.results])
    moving.properties = dict(op.properties)
    tiles = filter(is_shared, (*operands, *moving.results))
    uses = [Op(f"{dialect}.local_dealloc", [each]) for each in tiles]  # Or the op may be dropped as dead.
    kernel.regions, copy.body.ops = [[Block([], [*made, moving, *uses, Op("tt.return")])]], [kernel]
    edits.set_arguments(kernel, [], [])
    return copy, Tap(made[0], operands[0]), Tap(moving, (moving.results or operands[1:])[0])


def _mutable(type: str) -> str:
    """A view into shared memory as an allocation of its own. Any other type stays."""
    extras = (*(each for each in shaped(type).extras if each.startswith("#")), "mutable")
    return str(dataclasses.replace(shaped(type), extras=extras)) if is_shared(Value(type)) else type


def _blank(type: str, dialect: str) -> Op:
    return edits.constant(type, 0) or Op.make(f"{dialect}.local_alloc", [], [_mutable(type)])


def _origins(tapped: Tapped, given: Places, taken: Places) -> Array | None:
    """For each place of the result, the element of the source that arrives there. Narrow types take several runs."""
    source, target = tapped.taps
    kind = shaped(source.value.type)
    bits, width = min(bit_width(kind.element), 32), max(bit_width(kind.element) // 8, 1)
    codes, arrived = given.elements.astype(np.uint64) + 1, np.zeros(taken.elements.shape, np.int64)
    for shift in range(0, kind.size.bit_length(), bits):
        digits = codes >> shift & (1 << bits) - 1
        if source.is_of_memory:
            feed = np.ascontiguousarray(digits.T.astype(f"uint{8 * width}")).view(np.uint8)
        else:
            feed = np.stack([digits, ~np.zeros_like(digits)], axis=-1)
        seen = tapped.seen_in(tapped.run((), Call((1, 1, 1), {}, ()), [0], {source: feed})).get(target)
        if seen is None:
            return None
        if target.is_of_memory:
            length, blocks = taken.elements.shape
            seen = seen.reshape(blocks, -1).view(f"uint{8 * width}")[:, :length].T
        if seen.shape != arrived.shape:
            return None
        arrived |= (seen.astype(np.int64) & (1 << bits) - 1) << shift
    return np.where(arrived <= kind.size, arrived - 1, _NOTHING) if arrived.any() else None


def _coordinates(element: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return () if element == _NOTHING else tuple(map(int, np.unravel_index(element, shape)))


def _bases(table: Array, places: Places, shape: tuple[int, ...]) -> Bases | None:
    """None if the map is not linear."""
    flat, bits = table.T.ravel(), itertools.count()
    found = {name: [int(flat[1 << next(bits)]) for _ in group] for name, group in places.bases.items()}
    if (table == _NOTHING).any() or (Places(found).elements != table).any():
        return None
    return {name: tuple(_coordinates(each, shape) for each in group) for name, group in found.items() if group}


def _window(origins: Array, wrong: Array, arrived: Array, before: tuple[int, ...], shape: tuple[int, ...]) -> Window:
    """Rows and columns round the first wrong element, along the bits of its index that matter most."""
    real = origins.copy()
    real[wrong[::-1]] = arrived[::-1]
    first, width = int(wrong.min()), shape[-1]
    error, index = real ^ origins, np.arange(len(origins))

    def varied(bits: range) -> list[int]:
        chosen = sorted(bits, key=lambda bit: -np.count_nonzero(error != error[index ^ 1 << bit]))[:_WINDOW_BITS]
        return sorted(
            first & (1 << bits.stop) - (1 << bits.start) ^ each for each in all_sums(1 << at for at in chosen)
        )

    low, high = (int(math.log2(each)) for each in (width, len(origins)))
    columns, rows = varied(range(low)), varied(range(low, high))
    promised, found = (
        tuple(tuple(_coordinates(int(table[row + column]), before) for column in columns) for row in rows)
        for table in (origins, real)
    )
    return Window(tuple(_coordinates(row, shape)[:-1] for row in rows), tuple(columns), promised, found)
