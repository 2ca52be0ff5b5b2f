"""Offsets and masks. They test what the compiler deduces about contiguity, alignment and constancy."""

from __future__ import annotations

import math
from dataclasses import dataclass

from passlab.generate.values import Shape, along
from passlab.generate.writer import Writer


@dataclass(frozen=True)
class Offsets:
    text: str
    span: int  # They lie from 0 to below this.


def index(writer: Writer, side: int, distinct: bool = False) -> Offsets:
    """A vector of positions, mostly a plain range. With `distinct`, no two are equal."""
    dice, text, low, high = writer.dice, f"tl.arange(0, {side})", 0, side - 1
    for _ in range(dice.pick((1, 1, 2, 3)) if writer.maybe("indices", 0.5) else 0):
        text, low, high = (
            _shuffle(writer, text, low, high) if distinct or dice.chance(0.4) else _fold(writer, text, low, high)
        )
    return Offsets(f"({text} + {-low})" if low < 0 else text, high - min(low, 0) + 1)


def _shuffle(writer: Writer, text: str, low: int, high: int) -> tuple[str, int, int]:
    dice = writer.dice
    amount = dice.pick((1, 2, 3, 4, 6, 8, 16, 32))
    number = writer.number(amount, dice.chance(0.3))
    reach = 1 << max(-low, high, amount).bit_length()
    ways = [
        (f"({text} + {number})", low + amount, high + amount),
        (f"({text} - {number})", low - amount, high - amount),
        (f"({number} - {text})", amount - high, amount - low),
        (f"({text} ^ {number})", -reach * (low < 0), reach - 1),
        (f"({text} * 2)", 2 * low, 2 * high),
        (f"({text} << 1)", 2 * low, 2 * high),
        (f"{text}.to(tl.int64)", low, high),
    ]
    return dice.pick(ways)


def _fold(writer: Writer, text: str, low: int, high: int) -> tuple[str, int, int]:
    dice = writer.dice
    amount = dice.pick((2, 3, 4, 6, 8, 12, 16, 32))
    number = writer.number(amount, dice.chance(0.3))
    reach = 1 << max(-low, high, amount).bit_length()
    compare = dice.pick(("<", "<=", ">", ">=", "==", "!="))
    ways = [
        (f"({text} // {number})", int(low / amount), int(high / amount)),
        (f"({text} % {number})", (1 - amount) * (low < 0), amount - 1),
        (f"({text} >> 1)", low >> 1, high >> 1),
        (f"({text} & {number})", 0, amount),
        (f"({text} | {number})", -reach * (low < 0), reach - 1),
        (f"tl.minimum({text}, {number})", min(low, amount), min(high, amount)),
        (f"tl.maximum({text}, {number})", max(low, amount), max(high, amount)),
        (f"tl.where({text} {compare} {number}, {text}, 0)", min(low, 0), max(high, 0)),
        (f"tl.where({text} {compare} {number}, {text}, {text} + 16)", low, high + 16),
        (f"tl.abs({text})", 0, max(-low, high)),
    ]
    if low >= -128 and high < 128:
        ways.append((f"{text}.to(tl.int8).to(tl.int32)", low, high))
    if low >= 0:
        ways.append((f"({text} + 248).to(tl.uint8).to(tl.int32)", 0, 255))
    return dice.pick(ways)


def tile(writer: Writer, shape: Shape, distinct: bool) -> Offsets:
    """The offsets of one tile, with its axes in any order and any padding between them."""
    dice, rank = writer.dice, len(shape)
    if not shape:
        return Offsets("0", 1)
    if rank > 1 and writer.maybe("shapes", 0.08):
        flat = index(writer, math.prod(shape), distinct)
        return Offsets(f"tl.reshape({flat.text}, {list(shape)})", flat.span)
    order = dice.shuffled(range(rank)) if dice.chance(0.35) else list(reversed(range(rank)))
    stride = dice.pick((2, 3)) if writer.maybe("strides", 0.1) else 1
    terms, span = {}, 1
    for axis in order:
        positions = (
            index(writer, shape[axis], distinct)
            if span < 1 << 12
            else Offsets(f"tl.arange(0, {shape[axis]})", shape[axis])
        )
        step = writer.number(stride, dice.chance(0.3))
        terms[axis] = positions.text + along(axis, rank) + f" * {step}" * (stride > 1)
        span += (positions.span - 1) * stride
        stride = span + (dice.pick((1, 2, 3, 4, 8, 16)) if writer.maybe("strides") else 0)
    return Offsets(" + ".join(terms[axis] for axis in range(rank)), span)


def place(writer: Writer, span: int, distinct: bool) -> Offsets:
    """Where the tile starts for this program and turn of each loop. With `distinct`, no two tiles meet."""
    terms, reach = [], span
    for counter in reversed(writer.counters):
        if distinct or writer.dice.chance(0.85):
            step = (
                reach if distinct else writer.dice.pick((span, span, 16, 64, 1 if "strides" in writer.features else 32))
            )
            terms.append(f"{counter.text} * {writer.number(step, writer.dice.chance(0.2))}")
            reach += (counter.count - 1) * step
    return Offsets(" + ".join(terms) or "0", reach)


def scalar_condition(writer: Writer) -> str:
    dice = writer.dice
    scalars = [value for value in writer.values if not value.shape and value.type.computes]
    if scalars and dice.chance(0.5):
        value = dice.recent(scalars)
        return f"{value.use()} > {(value.low + value.high) // 2 if value.most < 8 else 1}"
    if writer.counters and dice.chance(0.8):
        counter = dice.recent(writer.counters)
        return f"{counter.text} {dice.pick(('== 0', '> 0', '% 2 == 1', '< 2', f'== {counter.count - 1}'))}"
    return f"{writer.number(dice.pick((0, 2, 3, 16)))} > 2"


def mask(writer: Writer, shape: Shape) -> str:
    """Something that broadcasts to `shape`."""
    dice = writer.dice
    if not shape or dice.chance(0.1):
        return scalar_condition(writer)
    alike = [value for value in writer.values if value.shape == shape and value.type.computes]
    if alike and dice.chance(0.2):
        return f"{dice.recent(alike).use()} > 0"
    if len(shape) > 1 and shape[-2] > 1 and dice.chance(0.15):
        rows, columns = (
            f"tl.arange(0, {shape[axis]}){along(axis, len(shape))}" for axis in (len(shape) - 2, len(shape) - 1)
        )
        return f"{rows} >= {columns}"
    parts = []
    for axis in dice.shuffled(range(len(shape)))[: dice.pick((1, 1, 2))]:
        positions = index(writer, shape[axis])
        aligned = max((positions.span - 1) // 16, 1) * 16  # Only such a bound leaves the access vectorised.
        bound = dice.pick(
            (aligned, aligned, 16, positions.span // 2, positions.span - 1, dice.below(positions.span) + 1)
        )
        limit = writer.number(bound, dice.chance(0.7))
        if writer.counters and dice.chance(0.3):
            limit += f" - {dice.recent(writer.counters).text} * {dice.pick((1, 16))}"
        compare = dice.pick(("<", "<", "<", "<=", ">=", ">", "!=") if "indices" in writer.features else ("<",))
        parts.append(f"({positions.text}{along(axis, len(shape))} {compare} {limit})")
    return dice.pick((" & ", " & ", " | ")).join(parts)
