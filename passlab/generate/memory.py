"""Loads, stores and atomics. Each has a buffer of its own, sized to hold all that it can reach."""

from __future__ import annotations

from passlab.generate import addresses, descriptors
from passlab.generate.addresses import Offsets
from passlab.generate.casts import cast, within
from passlab.generate.values import BF16, BOOL, F16, F32, F64, I8, I32, I64, U32, Shape, Type, Value, along
from passlab.generate.writer import Writer

_MOST_WRITTEN = 1 << 18  # Elements, by one store over all its turns.


def _sum(*terms: str) -> str:
    return " + ".join(term for term in terms if term != "0")


def _skip(writer: Writer) -> int:
    return writer.dice.pick((1, 2, 4)) if writer.maybe("strides", 0.2) else 0


def input_range(writer: Writer, kind: Type) -> tuple[int, int]:
    low, high = writer.dice.pick(((0, 1), (-1, 1), (-1, 1), (0, 3), (-3, 3)))
    return max(low, kind.least), min(high, kind.limit)


def load(writer: Writer, shape: Shape, kind: Type) -> Value:
    if kind is BOOL:
        return cast(writer, load(writer, shape, I8), BOOL)
    low, high = input_range(writer, kind)
    if tiled := descriptors.load(writer, shape, kind, low, high):
        return tiled
    tile = addresses.tile(writer, shape, distinct=False)
    if shape and writer.maybe("indirect", 0.4):
        tile = _through_a_table(writer, shape, tile)
    start = addresses.place(writer, tile.span, distinct=False)
    base = writer.inputs(kind, start.span, low, high, _skip(writer))
    if writer.maybe("branches", 0.1):
        other = writer.inputs(kind, start.span, low, high, _skip(writer))
        base = f"tl.where({addresses.scalar_condition(writer)}, {base}, {other})"
    pointer = _sum(base, start.text, _grouped(writer, tile) if shape else "0")
    return load_from(writer, pointer, shape, kind, low, high)


def _grouped(writer: Writer, tile: Offsets) -> str:
    """The pointer takes the terms one by one, or their sum, perhaps in another type."""
    if writer.maybe("indices", 0.3):
        kinds = {"int8": 1 << 7, "uint8": 1 << 8, "int16": 1 << 15, "uint32": 1 << 32, "int64": 1 << 63}
        return f"({tile.text}).to(tl.{writer.dice.pick([name for name, size in kinds.items() if tile.span <= size])})"
    return f"({tile.text})" if writer.dice.chance(0.5) else tile.text


def load_from(writer: Writer, pointer: str, shape: Shape, kind: Type, low: int, high: int) -> Value:
    dice, hints = writer.dice, ""
    if writer.maybe("hints", 0.4):
        hints = ", " + dice.pick(
            ("cache_modifier='.ca'", "cache_modifier='.cg'", "eviction_policy='evict_last'", "volatile=True")
        )
    if not writer.maybe("masks", 0.6):
        return writer.value(f"tl.load({pointer}{hints})", shape, kind, low, high)
    mask = writer.let("m", addresses.mask(writer, shape))
    alike = [each for each in writer.values if each.type is kind and each.shape in (shape, ())]
    if alike and dice.chance(0.2):
        value = dice.recent(alike)
        other, low, high = value.use(), min(low, value.low), max(high, value.high)
    else:
        number = dice.pick((0, 1, high, low))
        other = str(float(number) if kind.is_float else number)
    if kind.computes and dice.chance(0.15):  # The lanes that the load leaves open are all replaced.
        text = f"tl.where({mask}, tl.load({pointer}, mask={mask}{hints}), {other}).to({writer.spell(kind)})"
    else:
        text = f"tl.load({pointer}, mask={mask}, other={other}{hints})"
    return writer.value(text, shape, kind, low, high)


def _through_a_table(writer: Writer, shape: Shape, tile: Offsets) -> Offsets:
    """Adds an offset that is read from memory: one for the tile, or one for each row."""
    axis = writer.dice.below(len(shape))
    by_row = writer.dice.chance(0.6)
    start = addresses.place(writer, shape[axis] if by_row else 1, distinct=False)
    table = writer.inputs(writer.dice.pick((I32, I64)), start.span, 0, 3)
    found = writer.let("i", f"tl.load({_sum(table, start.text, f'tl.arange(0, {shape[axis]})' if by_row else '0')})")
    step = writer.dice.pick((1, 16, 64))
    return Offsets(f"{found}{along(axis, len(shape)) * by_row} * {step} + {tile.text}", tile.span + 3 * step)


def _target(writer: Writer, value: Value, distinct: bool) -> Offsets:
    tile = addresses.tile(writer, value.shape, distinct)
    start = addresses.place(writer, tile.span, distinct)
    return Offsets(_sum(start.text, tile.text) or "0", start.span)


def fits_a_store(writer: Writer, value: Value) -> bool:
    return writer.turns * value.size * 4 <= _MOST_WRITTEN


def store(writer: Writer, value: Value) -> None:
    if not fits_a_store(writer, value) or descriptors.store(writer, value):
        return
    target = _target(writer, value, distinct=True)
    pointer = _sum(writer.outputs(value.type, target.span, _skip(writer)), target.text)
    mask = f", mask={addresses.mask(writer, value.shape)}" if writer.maybe("masks", 0.3) else ""
    hints = ("cache_modifier='.cs'", "cache_modifier='.wt'", "eviction_policy='evict_first'")
    hint = f", {writer.dice.pick(hints)}" if writer.maybe("hints", 0.3) else ""
    writer.write(f"tl.store({pointer}, {value.use()}{mask}{hint})")


def atomic(writer: Writer, value: Value) -> None:
    """Updates that commute may meet in memory. Those whose result is read, or that overwrite, may not."""
    if not fits_a_store(writer, value):
        return
    dice = writer.dice
    verb = dice.pick(("add", "add", "add", "max", "min", "and", "or", "xor", "xchg", "cas"))
    floats = {"add": (F32, F16, F64, *[BF16] * writer.since(3, 4)), "max": (F32,), "min": (F32,)}.get(verb, ())
    allowed = (I32, I64, U32, *floats)
    kind = value.type if value.type in allowed else dice.pick(allowed)
    reads = dice.chance(0.4)
    alone = reads or verb in ("xchg", "cas") or kind.limit < 3 * writer.turns * value.size
    value = cast(writer, value, kind)
    value = within(writer, value, 0 if kind.is_float and verb != "add" else -3, 3)
    target = _target(writer, value, alone)
    pointer = _sum(writer.inputs(kind, target.span, 0, 3), target.text)
    words = [pointer, *([f"tl.full({list(value.shape)}, 1, {writer.spell(kind)})"] * (verb == "cas")), value.use()]
    if verb != "cas" and not reads and writer.maybe("masks"):
        words.append(f"mask={addresses.mask(writer, value.shape)}")
    if dice.chance(0.4):
        words.append(f"sem={dice.pick(('relaxed', 'acquire', 'release'))!r}")
    call = f"tl.atomic_{verb}({', '.join(words)})"
    if reads:
        writer.value(call, value.shape, kind, 0, 3)
    else:
        writer.write(call)
