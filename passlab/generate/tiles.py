"""Steps that compute on tiles or rearrange them. Each takes the value to start from."""

from __future__ import annotations

from passlab.generate import addresses, folds, memory
from passlab.generate.casts import cast, computing, typed, within
from passlab.generate.operands import operand
from passlab.generate.values import BOOL, I8, I16, I32, I64, U8, U32, Value, product_range, with_side
from passlab.generate.writer import Writer


def _partner(writer: Writer, value: Value) -> Value:
    """Of the same type, and of a shape that broadcasts to the value's."""
    shape = value.shape
    if shape and writer.dice.chance(0.35):
        shape = with_side(shape, writer.dice.below(len(shape)), 1) if writer.dice.chance(0.7) else ()
    return operand(writer, shape, value.type, other_than=value)


def arithmetic(writer: Writer, a: Value) -> None:
    a = computing(writer, a)
    b, kind = _partner(writer, a), a.type
    verbs = [
        "+",
        "+",
        "*",
        "maximum",
        "minimum",
        *["-"] * bool(kind.least),
        *["&", "^", "//", "%"] * (not kind.is_float),
    ]
    verb = writer.dice.pick(verbs)
    room = int(kind.limit**0.5) if verb == "*" else kind.limit // 2
    a, b = (within(writer, each, 0 if verb in ("&", "^") else -room, room) for each in (a, b))
    x, y = a.use(), b.use()
    if verb in ("//", "%"):
        text, span = f"{x} {verb} ({y} | 1)", (-max(a.most, b.most) if kind.least else 0, max(a.most, b.most))
    elif verb in ("&", "^"):
        text, span = f"{x} {verb} {y}", (0, (1 << max(a.high, b.high).bit_length()) - 1)
    elif verb.isalpha():
        text, span = f"tl.{verb}({x}, {y})", (min(a.low, b.low), max(a.high, b.high))
    else:
        spans = {"+": (a.low + b.low, a.high + b.high), "-": (a.low - b.high, a.high - b.low), "*": product_range(a, b)}
        text, span = f"{x} {verb} {y}", spans[verb]
    writer.value(typed(writer, text, kind), a.shape, kind, *span)


def unary(writer: Writer, value: Value) -> None:
    value = computing(writer, value)
    kind = value.type
    value = within(writer, value, -(kind.limit // 2), kind.limit // 2)
    x, low, high = value.use(), value.low, value.high
    ways = [(f"{x} * 2", 2 * low, 2 * high), (f"{x} + 1", low + 1, high + 1), (f"tl.maximum({x}, 0)", 0, max(high, 0))]
    if kind.least:
        ways += [(f"-{x}", -high, -low), (f"tl.abs({x})", 0, value.most)]
    if kind.is_float:
        ways += [(f"tl.clamp({x}, -1.0, 2.0)", -1, 2)]
    else:
        ways += [(f"{x} >> 1", low >> 1, high >> 1)]
    text, low, high = writer.dice.pick(ways)
    writer.value(f"({text}).to({writer.spell(kind)})", value.shape, kind, low, high)


def scramble(writer: Writer, value: Value) -> None:
    """Integer arithmetic that wraps, which is defined, and of which only a few bits are kept."""
    dice, kind = writer.dice, writer.dice.pick((I8, U8, I16, I32, U32, I64))
    text = f"{cast(writer, value, I32).use()}.to({writer.spell(kind)})"
    other = f"{operand(writer, value.shape, I32, value).use()}.to({writer.spell(kind)})"
    for _ in range(dice.pick((2, 3, 4))):
        large = f"tl.full([], {dice.below(1 << min(kind.bits, 32) - 1) | 1}, {writer.spell(kind)})"
        shift = dice.below(kind.bits)
        ways = [f"{text} * {large}"] * 3 + [f"{text} {verb} {large}" for verb in ("+", "-", "^", "//", "%")]
        ways += [f"{text} {verb} {other}" for verb in ("+", "-", "*", "|")] + [f"~{text}"]
        ways += [f"{text} {verb} {shift}" for verb in ("<<", ">>")] + [f"{text} >> ({other} & 7)"]
        ways += [f"tl.{verb}({text}, {other})" for verb in ("maximum", "minimum")] + [f"{text} < {large}"]
        text = f"({dice.pick(ways)}).to({writer.spell(kind)})"
    writer.value(f"({text} >> {dice.below(kind.bits - 4)}).to(tl.int32) & 15", value.shape, I32, 0, 15)


def convert(writer: Writer, value: Value) -> None:
    cast(writer, value, writer.type())


def select(writer: Writer, a: Value) -> None:
    b = _partner(writer, a)
    condition = operand(writer, a.shape, BOOL).use() if writer.dice.chance(0.3) else addresses.mask(writer, a.shape)
    first, second = writer.dice.shuffled((a.use(), b.use()))
    writer.value(f"tl.where({condition}, {first}, {second})", a.shape, a.type, min(a.low, b.low), max(a.high, b.high))


def reduce(writer: Writer, value: Value) -> None:
    if not value.shape:
        return
    if len(value.shape) > 1 and writer.dice.chance(0.1):
        flat = writer.like(value, f"tl.reshape({value.use()}, [{value.size}], can_reorder=True)", (value.size,))
        flat = computing(writer, flat)
        writer.like(flat, f"tl.max({flat.use()}, 0).to({writer.spell(flat.type)})", ())
        for each in writer.scopes[-1][-3:-1]:  # Their order is open, so nothing else may read them.
            if each.shape == flat.shape:
                writer.scopes[-1].remove(each)
        return
    axis, keep = writer.dice.below(len(value.shape)), writer.dice.chance(0.3)
    total = folds.reduce(writer, value, axis, keep)
    if keep:  # As in a softmax.
        wide = cast(writer, value, total.type)
        span = min(wide.low, total.low), max(wide.high, total.high)
        text = f"tl.where({wide.use()} > 0, {wide.name}, {total.use()})"
        writer.value(text, value.shape, total.type, *span)


def scan(writer: Writer, value: Value) -> None:
    if value.shape:
        folds.scan(writer, value, writer.dice.below(len(value.shape)))


def sort(writer: Writer, value: Value) -> None:
    if value.shape:
        folds.sort(writer, value)


def permute(writer: Writer, value: Value) -> None:
    if len(value.shape) > 1:
        order = [1, 0] if len(value.shape) == 2 else writer.dice.shuffled(range(len(value.shape)))
        writer.like(value, f"tl.permute({value.use()}, {order})", [value.shape[axis] for axis in order])


def reshape(writer: Writer, value: Value) -> None:
    if value.shape:
        shape = writer.dice.factors(value.size, writer.dice.pick((1, 2, 2, 2, 3, 3, 4)))
        writer.like(value, f"tl.reshape({value.use()}, {shape})", shape)


def broadcast(writer: Writer, value: Value) -> None:
    side, axis = writer.dice.pick(writer.sides), writer.dice.below(len(value.shape) + 1)
    if len(value.shape) < 3 and value.size * side <= writer.largest:
        shape = [*value.shape[:axis], side, *value.shape[axis:]]
        writer.like(value, f"tl.broadcast_to(tl.expand_dims({value.use()}, {axis}), {shape})", shape)


def join(writer: Writer, a: Value) -> None:
    if not 0 < len(a.shape) < 4 or 2 * a.size > writer.largest:
        return
    b = operand(writer, a.shape, a.type, other_than=a)
    verb, shape = writer.dice.pick((("join", (*a.shape, 2)), ("interleave", (*a.shape[:-1], 2 * a.shape[-1]))))
    writer.value(f"tl.{verb}({a.use()}, {b.use()})", shape, a.type, min(a.low, b.low), max(a.high, b.high))


def split(writer: Writer, value: Value) -> None:
    if not value.shape or value.shape[-1] < 2 or len(value.shape) > 3:
        return
    text, shape = value.use(), value.shape[:-1]
    if value.shape[-1] > 2:
        shape = (*shape, value.shape[-1] // 2)
        rank = len(shape)
        halves = f"tl.permute(tl.reshape({text}, {[*shape[:-1], 2, shape[-1]]}), {[*range(rank - 1), rank, rank - 1]})"
        text = writer.dice.pick((f"tl.reshape({text}, {[*shape, 2]})", halves))
    for name in writer.pair(f"tl.split({text})"):
        writer.offer(Value(name, shape, value.type, value.low, value.high))


def gather(writer: Writer, value: Value) -> None:
    if not value.shape:
        return
    axis = writer.dice.below(len(value.shape))
    side = value.shape[axis]
    shape = with_side(value.shape, axis, writer.dice.pick((side, *writer.sides)))
    if value.size // side * shape[axis] > writer.largest:
        return
    source = operand(writer, shape, I32) if writer.dice.chance(0.4) else memory.load(writer, shape, I32)
    width = writer.dice.pick((I32, I32, I32, I64, I8 if side <= 128 else I32))
    indices = f"(({source.use()} * 5) & {side - 1}).to({writer.spell(width)})"
    writer.like(value, f"tl.gather({value.use()}, {indices}, {axis})", shape)


def histogram(writer: Writer, value: Value) -> None:
    if not value.shape:
        return
    bins, value = writer.dice.pick((2, 8, 32, 64)), cast(writer, value, I32)
    flat = value.use() if len(value.shape) == 1 else f"tl.reshape({value.use()}, [{value.size}])"
    masked = writer.since(3, 4) and writer.maybe("masks")
    mask = f", mask=tl.arange(0, {value.size}) < {writer.number(value.size - 3)}" if masked else ""
    writer.value(f"tl.histogram({flat} & {bins - 1}, {bins}{mask})", (bins,), I32, 0, value.size)
