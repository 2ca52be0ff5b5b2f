"""Reductions, scans and sorts, in Triton or in Gluon."""

from __future__ import annotations

from passlab.generate.casts import cast, computing, with_room, within
from passlab.generate.values import I32, Value, with_side, without
from passlab.generate.writer import Writer


def _larger(writer: Writer) -> str:
    return writer.helper("larger", "a, b", f"{writer.tl}.where(a > b, a, b)")


def _sum_range(value: Value, terms: int) -> tuple[int, int]:
    return min(value.low, terms * value.low), max(value.high, terms * value.high)


def reduce(writer: Writer, value: Value, axis: int, keep: bool = False) -> Value:
    tl, terms = writer.tl, value.shape[axis]
    shape = with_side(value.shape, axis, 1) if keep else without(value.shape, axis)
    where = f"{axis}, keep_dims=True" if keep else str(axis)
    verb = writer.dice.weighted(
        {"sum": 6, "max": 3, "min": 1.5, "arg": tl == "tl", "xor": 0.4, "own": 0.6, "pair": 0.6}
    )
    if verb == "sum":
        value = with_room(writer, value, terms)
        text = f"{tl}.sum({value.use()}, {where}).to({writer.spell(value.type)})"
        return writer.value(text, shape, value.type, *_sum_range(value, terms))
    if verb == "xor":
        value = within(writer, cast(writer, value, I32), 0, 255)
        return writer.value(f"{tl}.xor_sum({value.use()}, {where})", shape, I32, 0, 255)
    value = computing(writer, value)
    if verb == "arg":
        text = f"tl.{writer.dice.pick(('argmax', 'argmin'))}({value.use()}, {where})"
        return writer.value(text, shape, I32, 0, terms - 1)
    if verb == "pair":
        counts = with_room(writer, cast(writer, value, I32), terms)
        both = writer.helper("both", "a, m, b, n", f"{tl}.where(a > b, a, b), m + n")
        largest, total = writer.pair(f"{tl}.reduce(({value.use()}, {counts.use()}), {axis}, {both}, keep_dims={keep})")
        writer.offer(Value(total, shape, I32, *_sum_range(counts, terms)))
        return writer.offer(Value(largest, shape, value.type, value.low, value.high))
    if verb == "own":
        return writer.like(value, f"{tl}.reduce({value.use()}, {axis}, {_larger(writer)}, keep_dims={keep})", shape)
    return writer.like(value, f"{tl}.{verb}({value.use()}, {where}).to({writer.spell(value.type)})", shape)


def scan(writer: Writer, value: Value, axis: int) -> Value:
    tl, dice, terms = writer.tl, writer.dice, value.shape[axis]
    backwards = ", reverse=True" * dice.chance(0.35)
    verb = dice.weighted({"sum": 4, "max": 1, "last": 1, "segments": 1})
    value = with_room(writer, value, terms) if verb in ("sum", "segments") else computing(writer, value)
    if verb == "segments":  # Neither this nor "last" commutes, so the order of operands shows.
        restart = writer.helper("restart", "a, f, b, g", f"{tl}.where(g, b, a + b), f | g")
        text, _ = writer.pair(f"{tl}.associative_scan(({value.use()}, {value.name} > 0), {axis}, {restart}{backwards})")
    elif verb == "sum" and tl == "tl":
        text = f"tl.cumsum({value.use()}, {axis}{backwards}).to({writer.spell(value.type)})"
    else:
        bodies = {"sum": "a + b", "max": f"{tl}.where(a > b, a, b)", "last": f"{tl}.where(b != 0, b, a)"}
        combine = writer.helper(f"{verb}_of", "a, b", bodies[verb])
        text = f"{tl}.associative_scan({value.use()}, {axis}, {combine}{backwards})"
    span = _sum_range(value, terms) if verb in ("sum", "segments") else (value.low, value.high)
    return writer.value(text, value.shape, value.type, *span)


def sort(writer: Writer, value: Value) -> Value | None:
    """These expand into many reductions, so only small tiles get them."""
    if not 2 <= value.shape[-1] <= 16 or value.size > 512:
        return None
    value, last = cast(writer, value, I32), len(value.shape) - 1
    ways = {f"tl.sort({value.name}, descending={writer.dice.chance(0.5)})": value.shape}
    ways[f"tl.flip({value.name}, {last})"] = value.shape
    if writer.since(3, 4) and value.shape[-1] > 2:
        ways[f"tl.topk({value.name}, 2)"] = with_side(value.shape, last, 2)
    text = writer.dice.pick(list(ways))
    value.use()
    return writer.like(value, text, ways[text])
