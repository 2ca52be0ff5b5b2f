"""Matrix products of every type, with the value at hand on either side or as the accumulator."""

from __future__ import annotations

import math
from dataclasses import dataclass

from passlab.generate import memory
from passlab.generate.casts import cast, with_room, within
from passlab.generate.operands import operand, reshaped
from passlab.generate.values import BF16, E4M3, E5M2, F16, F32, F64, I8, I32, U8, Shape, Type, Value
from passlab.generate.writer import Writer

_MOST_SCALAR_WORK = 256  # Multiplies for each thread, where no tensor core does them.


@dataclass(frozen=True)
class Recipe:
    left: Type
    right: Type
    result: Type
    keywords: str = ""

    @property
    def limit(self) -> int:
        """Hopper keeps only some bits of a sum of fp8 products."""
        return F16.limit if self.left.is_fp8 else self.result.limit


def recipe(writer: Writer, result: Type | None = None) -> Recipe:
    dice = writer.dice
    weights = {F16: 4.0, BF16: 3.0, F32: 2.0, I8: 1.5, E5M2: 0.7, E4M3: 0.7 * writer.has_e4m3}
    weights[F64] = 0.7 * writer.since(3, 5)
    if result:
        own = {I32: (I8,), F64: (F64,), F16: (F16,)}.get(result, (F16, BF16, F32, E5M2, E4M3))
        weights = {kind: weights[kind] for kind in own}
    kind = dice.weighted({kind: weight * (1 + 4 * (kind in writer.types)) for kind, weight in weights.items()})
    if kind is F32:
        precisions = ("tf32", "tf32", "tf32", "ieee", "tf32x3", *("bf16x3", "bf16x6") * writer.since(3, 6))
        if writer.seed.arch.is_amd:
            precisions = tuple(each for each in precisions if _amd_has(each, writer))
        return Recipe(F32, F32, F32, f", input_precision={dice.pick(precisions)!r}")
    if kind.is_fp8:
        right = dice.pick((E5M2, E4M3)) if writer.has_e4m3 else kind
        return Recipe(kind, right, F32, ", max_num_imprecise_acc=32" * dice.chance(0.3))
    if kind is F16 and (result is F16 or (result is None and dice.chance(0.2))):
        return Recipe(F16, F16, F16, ", out_dtype=tl.float16")
    made = {I8: I32, F64: F64}.get(kind, F32)
    return Recipe(kind, kind, made, f", out_dtype={writer.spell(made)}" * (made is not F32))


def _amd_has(precision: str, writer: Writer) -> bool:
    has_tf32 = writer.seed.arch.processor == "gfx942" and writer.since(3, 3)
    return has_tf32 if precision == "tf32" else precision != "tf32x3"


def can_be_product(writer: Writer, shape: Shape) -> bool:
    return len(shape) in (2, 3) and min(shape[-2:]) >= (1 if writer.since(3, 6) else 16)


def _side(writer: Writer, others: Shape, least: int) -> int:
    """One more side, such that no operand is too large."""
    side = max(writer.dice.pick(writer.sides), least)
    while side > least and side * max(others[-2:]) * math.prod(others[:-2]) > writer.largest:
        side //= 2
    return side


def _factor(writer: Writer, shape: Shape, kind: Type, other_than: Value | None) -> Value:
    if not writer.dice.chance(0.2):
        return operand(writer, shape, kind, other_than)
    flipped = operand(writer, (*shape[:-2], shape[-1], shape[-2]), kind, other_than)
    order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
    return writer.like(flipped, f"tl.permute({flipped.use()}, {order})", shape)


def product(writer: Writer, how: Recipe, a: Value, b: Value, room: int) -> tuple[str, int]:
    """The start of a call, which lacks its accumulator and bracket, and a bound on the product within `room`."""
    depth = a.shape[-1]
    a, b = cast(writer, a, how.left), cast(writer, b, how.right)
    b = within(writer, b, -(most := min(max(math.isqrt(room // depth), room // depth // max(a.most, 1), 1), 256)), most)
    a = within(writer, a, -(most := min(max(room // depth // max(b.most, 1), 1), 256)), most)
    return f"tl.dot({a.use()}, {b.use()}", depth * a.most * b.most


def _is_affordable(writer: Writer, how: Recipe, shape: Shape, depth: int) -> bool:
    scalar = "ieee" in how.keywords or how.left is F64 or min(shape[-2:]) < 8
    return not scalar or math.prod(shape) * depth <= _MOST_SCALAR_WORK * 32 * writer.seed.warps


def factors(writer: Writer, how: Recipe, shape: Shape, most_depth: int) -> tuple[Value, Value] | None:
    """Two operands whose product has this shape."""
    depth = _side(writer, shape, 32 if how.left.bits == 8 else 16)
    if depth > most_depth or not _is_affordable(writer, how, shape, depth):
        return None
    a = _factor(writer, (*shape[:-1], depth), how.left, None)
    return a, _factor(writer, (*shape[:-2], depth, shape[-1]), how.right, a)


def dot(writer: Writer, value: Value) -> None:
    dice, how = writer.dice, recipe(writer)
    least_depth = 32 if how.left.bits == 8 else 16
    least = 1 if writer.since(3, 6) and dice.chance(0.3) else 16
    role = dice.weighted({"left": 4, "right": 3, "sum": 1})
    fitting = len(value.shape) in (2, 3) and min(value.shape[-2:]) >= least
    if not fitting or (role != "sum" and value.shape[-1 if role == "left" else -2] < least_depth):
        shape = tuple(max(side, least_depth) for side in writer.shape(2))
        shape = (dice.pick((1, 2, 4)), *shape) if dice.chance(0.12) and math.prod(shape) <= 1024 else shape
        value = reshaped(writer, value, shape) if dice.chance(0.4) else memory.load(writer, shape, how.left)
    batch, (rows, columns), side = value.shape[:-2], value.shape[-2:], _side(writer, value.shape, least)
    shape = {"left": (*batch, rows, side), "right": (*batch, side, columns), "sum": value.shape}[role]
    depth = columns if role == "left" else rows
    if role == "sum":
        pair = factors(writer, how, shape, 256)
    elif depth > 256 or not _is_affordable(writer, how, shape, depth):
        pair = None
    elif role == "left":
        pair = value, _factor(writer, (*batch, depth, side), how.right, value)
    else:
        pair = _factor(writer, (*batch, side, depth), how.left, value), value
    if pair is None:
        return
    call, most = product(writer, how, *pair, how.limit // 2)
    if role == "sum" or dice.chance(0.15):
        start = value if role == "sum" else operand(writer, shape, how.result)
        start = within(writer, cast(writer, start, how.result), -how.limit // 2, how.limit // 2)
        fused = dice.chance(0.6)
        call, most = (f"{call}, {start.use()}" if fused else f"{start.use()} + {call}"), most + start.most
    writer.value(f"{call}{how.keywords})", shape, how.result, -most, most)


def spelled_out(writer: Writer, value: Value) -> None:
    """A product written as a sum over a broadcast, which a pass turns into a dot."""
    if len(value.shape) != 2 or value.size * 16 > 4 * writer.largest:
        return
    depth = value.shape[1]
    a = within(writer, with_room(writer, value, depth), -1, 1)
    b = within(writer, operand(writer, (depth, 16), a.type), -1, 1)
    text = f"tl.sum({a.use()}[:, :, None] * {b.use()}[None, :, :], 1).to({writer.spell(a.type)})"
    writer.value(text, (a.shape[0], 16), a.type, -depth * bool(a.type.least), depth)


def scaled(writer: Writer, value: Value) -> None:
    """Microscaling formats. fp4 comes two to a byte, and a scale of 127 + n multiplies by 2**n."""
    dice = writer.dice
    rows, columns, depth = (dice.pick((16, 32, 64, 128)), dice.pick((16, 32, 64)), dice.pick((32, 64, 128)))
    formats = {"e2m1": U8, "e5m2": E5M2, "bf16": BF16, **({"e4m3": E4M3} if writer.has_e4m3 else {})}
    words = []
    for side in (0, 1):
        name = dice.pick(list(formats))
        packed = depth // 2 if name == "e2m1" else depth
        shape = (rows, packed) if side == 0 else (packed, columns)
        data = reshaped(writer, value, shape) if dice.chance(0.2) else memory.load(writer, shape, formats[name])
        data = within(writer, cast(writer, data, formats[name]), -3, 3)
        text = f"({data.use()} * 34).to(tl.uint8)" if name == "e2m1" else data.use()  # Codes 0, 2, 4, 6: 0, 1, 2, 4.
        scale = "None"
        if name != "bf16" and dice.chance(0.8):
            exponents = within(writer, memory.load(writer, ((rows, columns)[side], depth // 32), U8), 0, 3)
            scale = f"({exponents.use()} + 127).to(tl.uint8)"
        words += [text, scale, repr(name)]
    most = depth * 32 * 32
    writer.value(f"tl.dot_scaled({', '.join(words)})", (rows, columns), F32, -most, most)
