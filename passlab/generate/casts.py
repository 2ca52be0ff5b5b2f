"""Brings a value into a range or a type without losing exactness."""

from __future__ import annotations

from passlab.generate.values import BOOL, F16, F32, I32, Type, Value
from passlab.generate.writer import Writer


def converted(writer: Writer, text: str, old: Type, new: Type) -> str:
    """fp8 converts only to and from wider floats."""
    if old is new:
        return text
    if (old.is_fp8 or new.is_fp8) and not {old, new} & {F16, F32} and "bfloat16" not in (old.name, new.name):
        text = f"{text}.to({writer.spell(F32)})"
    return f"({text} != 0)" if new is BOOL else f"{text}.to({writer.spell(new)})"


def within(writer: Writer, value: Value, least: int, most: int) -> Value:
    """Folds the value into the range, which must hold 0 and 1, if it is not there yet."""
    if least <= value.low and value.high <= most:
        return value
    top = min(1 << (min(most, value.type.limit) + 1).bit_length() - 1, 4) - 1
    name, kind = value.use(), value.type
    if kind.computes and writer.dice.chance(0.15):
        text = f"{writer.tl}.minimum({writer.tl}.maximum({name}, 0), {top}).to({writer.spell(kind)})"
    else:
        text = converted(writer, f"({converted(writer, name, kind, I32)} & {top})", I32, kind)
    return writer.value(text, value.shape, kind, 0, top)


def cast(writer: Writer, value: Value, kind: Type) -> Value:
    if value.type is kind:
        return value
    value = within(writer, value, kind.least, kind.limit)
    return writer.value(converted(writer, value.use(), value.type, kind), value.shape, kind, value.low, value.high)


def computing(writer: Writer, value: Value) -> Value:
    """In a type that has arithmetic."""
    if value.type.computes:
        return value
    return cast(writer, value, writer.dice.pick((F16, F32)) if value.type.is_fp8 else I32)


def with_room(writer: Writer, value: Value, terms: int) -> Value:
    """Such that `terms` of its elements add up exactly."""
    value = computing(writer, value)
    if value.type.limit < terms or (value.type.limit < terms * value.most and writer.dice.chance(0.5)):
        value = cast(writer, value, F32 if value.type.is_float else I32)
    return within(writer, value, -(value.type.limit // terms), value.type.limit // terms)


def typed(writer: Writer, text: str, kind: Type) -> str:
    """Releases differ in when they widen a result, so the narrow types are restored."""
    return text if kind.bits >= 32 and kind.least else f"({text}).to({writer.spell(kind)})"
