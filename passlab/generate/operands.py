"""Finds or makes a value of a wanted shape and type."""

from __future__ import annotations

import math

from passlab.generate import memory
from passlab.generate.casts import cast, converted
from passlab.generate.folds import reduce
from passlab.generate.values import F32, I32, Shape, Type, Value, along
from passlab.generate.writer import Writer


def any_value(writer: Writer) -> Value:
    """Loops mostly start with a load of their own, which gives the pipeliner work."""
    own = writer.scopes[-1]
    if not writer.values or writer.dice.chance(0.1 if own else 0.6):
        return memory.load(writer, writer.shape(), writer.type())
    return writer.dice.recent(writer.values)


def operand(writer: Writer, shape: Shape, kind: Type, other_than: Value | None = None) -> Value:
    dice = writer.dice
    known = [each for each in writer.values if each is not other_than or dice.chance(0.2)]
    alike = [each for each in known if sorted(each.shape) == sorted(shape)]
    way = dice.weighted({"alike": 4 * bool(alike), "load": 5, "any": bool(known), "constant": 0.4, "range": 0.3})
    if way in ("alike", "any"):
        return cast(writer, reshaped(writer, dice.recent(alike if way == "alike" else known), shape), kind)
    if way == "range" and shape:
        axis = dice.below(len(shape))
        shift = f" + {dice.recent(writer.counters).text}" if writer.counters else ""
        ramp = f"tl.broadcast_to(((tl.arange(0, {shape[axis]}){shift}) & 3){along(axis, len(shape))}, {list(shape)})"
        return cast(writer, writer.value(ramp, shape, I32, 0, 3), kind)
    if way == "constant":
        return constant(writer, shape, kind, dice.below(2))
    return cast(writer, memory.load(writer, shape, writer.type() if dice.chance(0.25) else kind), kind)


def constant(writer: Writer, shape: Shape, kind: Type, number: int) -> Value:
    made = kind if kind.computes else F32
    text = f"tl.full({list(shape)}, {number}, {writer.spell(made)})"
    return writer.value(converted(writer, text, made, kind), shape, kind, number, number)


def reshaped(writer: Writer, value: Value, shape: Shape) -> Value:
    """Something of this shape that depends on `value`: transposed, reshaped, or reduced and broadcast."""
    if value.shape == shape:
        return value
    if len(shape) == 2 and value.shape == shape[::-1]:
        return writer.like(value, f"tl.trans({value.use()})", shape)
    if shape and value.shape and value.size == math.prod(shape):
        return writer.like(value, f"tl.reshape({value.use()}, {list(shape)})", shape)
    while len(value.shape) > 1 or (value.shape and value.shape[0] not in shape):
        strangers = [axis for axis, side in enumerate(value.shape) if side not in shape]
        value = reduce(writer, value, writer.dice.pick(strangers or range(len(value.shape))))
    if value.shape == shape:
        return value
    axes = [axis for axis, side in enumerate(shape) if (side,) == value.shape]
    laid = value.use() + (along(writer.dice.pick(axes), len(shape)) if axes else "")
    return writer.like(value, f"tl.broadcast_to({laid}, {list(shape)})", shape)
