"""Loops, branches and calls, and the values that they carry."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable

from passlab.generate import addresses, dots, folds, memory
from passlab.generate.casts import cast, computing, typed, within
from passlab.generate.operands import any_value, constant, operand, reshaped
from passlab.generate.values import BOOL, F16, F32, F64, I32, Value
from passlab.generate.writer import Counter, Writer

Body = Callable[[int], None]  # Writes that many steps.
_DEEPEST, _MOST_TURNS = 4, 100


@dataclasses.dataclass
class _Carried:
    """`value` has the range that holds in every turn. A sum may grow by `room` in each."""

    value: Value
    start: Value
    update: str
    room: int


def _carry(writer: Writer, turns: int, near: Value) -> _Carried:
    dice = writer.dice
    weights = {"add": 3.0, "replace": 2.5, "max": 1.0, "dot": 5.0 * ("dots" in writer.features)}
    update = dice.weighted(weights | {"total": 3.0 * ("reductions" in writer.features)})
    if update == "dot":
        kind = dots.recipe(writer).result
        shape = near.shape if dots.can_be_product(writer, near.shape) else tuple(max(s, 16) for s in writer.shape(2))
    else:
        kind = writer.type()
        kind = kind if update == "replace" or (kind.computes and kind.limit >= F16.limit) else F32
        shape = writer.shape(1) if update == "total" else dice.pick((near.shape, near.shape, writer.shape(), ()))
    start = constant(writer, shape, kind, 0) if dice.chance(0.6) else operand(writer, shape, kind)
    limit = min(kind.limit, 3 if update == "replace" else F16.limit if dice.chance(0.5) else 1 << 16)
    start = within(writer, start, -min(limit, 64), min(limit, 64))
    value = Value(writer.let("acc", start.use()), shape, kind, max(-limit, kind.least), limit)
    return _Carried(value, start, update, (limit - start.most) // turns)


def _result(writer: Writer, like: Value) -> Value:
    """Something new from this block, in the shape and type of `like`."""
    own = [each for each in writer.scopes[-1] if each is not like]
    waiting = [each for each in own if not each.used] or own
    if not waiting:
        return operand(writer, like.shape, like.type, other_than=like)
    return cast(writer, reshaped(writer, writer.dice.recent(waiting), like.shape), like.type)


def _update(writer: Writer, carried: _Carried) -> int | None:
    """Returns how much a sum grows in one turn."""
    value, room, name = carried.value, carried.room, carried.value.name
    if carried.update == "dot" and value.type in (F32, F16, I32, F64):
        how = dots.recipe(writer, value.type)
        fits = value.high <= how.limit
        if fits and (pair := dots.factors(writer, how, value.shape, room)):
            call, most = dots.product(writer, how, *pair, room)
            fused = writer.dice.chance(0.6)
            writer.write(f"{name} = {call}, {name}{how.keywords})" if fused else f"{name} += {call}{how.keywords})")
            return most
    if carried.update == "total":
        width = max(min(writer.dice.pick(writer.sides) * 2, writer.largest // value.size), 1)
        new = cast(writer, folds.reduce(writer, operand(writer, (*value.shape, width), value.type), 1), value.type)
    else:
        new = _result(writer, value)
    if carried.update in ("replace", "max"):
        new = within(writer, new, value.low, value.high)
        larger = typed(writer, f"tl.maximum({name}, {new.use()})", value.type)
        writer.write(f"{name} = {new.name if carried.update == 'replace' else larger}")
        return None
    new = within(writer, new, -room, room)
    writer.write(f"{name} = {typed(writer, f'{name} + {new.use()}', value.type)}")
    return new.most


def _update_somehow(writer: Writer, carried: _Carried) -> int | None:
    """Perhaps only in some turns, or after clearing it, as persistent kernels and online softmaxes do."""
    value = carried.value
    if value.type.computes and writer.dice.chance(0.12):
        keep = operand(writer, (*value.shape[:-1], 1) if value.shape else (), BOOL)
        kind = writer.spell(value.type)
        writer.write(f"{value.name} = ({value.name} * {keep.use()}.to({kind})).to({kind})")
    if value.type.computes and writer.maybe("branches", 0.25):
        with writer.block(f"if {addresses.scalar_condition(writer)}:"):
            memory.store(writer, value)
            writer.write(f"{value.name} = tl.zeros({list(value.shape)}, {writer.spell(value.type)})")
    if not writer.maybe("branches", 0.25):
        return _update(writer, carried)
    with writer.block(f"if {addresses.scalar_condition(writer)}:"):
        return _update(writer, carried)


def _bounds(writer: Writer, name: str) -> tuple[str, Counter]:
    """The arguments of a range, and what counts its turns. It may be empty, or differ between programs."""
    dice = writer.dice
    turns, step = dice.pick((0, 1, 2, 3, 3, 4, 4, 5)), dice.pick((1, 1, 1, 1, 2, 32))
    way = dice.weighted({"argument": 6, "literal": 2, "outer": 1.5 * bool(writer.counters), "loaded": 1, "down": 1})
    if way == "down":
        return f"{writer.number(turns)} - 1, -1, -1", Counter(name, max(turns, 1))
    if way == "loaded":
        start = addresses.place(writer, 1, distinct=False)
        return f"0, tl.load({writer.inputs(I32, start.span, 0, 3)} + {start.text})", Counter(name, 3)
    if way == "outer":
        outer = dice.recent(writer.counters)
        return dice.pick(
            ((f"0, {outer.text}", Counter(name, outer.count)), (f"{outer.text}, {writer.number(4)}", Counter(name, 4)))
        )
    end = writer.number(turns * step, way == "argument")
    counter = Counter(name if step == 1 else f"({name} // {step})", max(turns, 1))
    return f"0, {end}" + f", {step}" * (step > 1), counter


def loop_settings(writer: Writer, nests: bool) -> str:
    dice, settings = writer.dice, []
    if dice.chance(0.85 if "pipelines" in writer.features else 0.15):
        settings.append(f"num_stages={dice.pick((1, 2, 2, 3, 3, 4))}")
    if nests and writer.maybe("flatten", 0.8):
        settings.append("flatten=True")
    if writer.maybe("unrolling", 0.4):
        flags = ["loop_unroll_factor=2", "loop_unroll_factor=3", *["disable_licm=True"] * writer.since(3, 5)]
        settings.append(dice.pick([*flags, *["disallow_acc_multi_buffer=True"] * writer.since(3, 3)]))
    return "".join(f", {setting}" for setting in settings)


def _walking_pointer(writer: Writer, turns: int) -> Callable[[], None]:
    """Sets up pointers that the loop moves on, and returns what reads through them."""
    shape, kind = writer.shape(), writer.type()
    kind = I32 if kind is BOOL else kind
    tile, (low, high) = addresses.tile(writer, shape, distinct=False), memory.input_range(writer, kind)
    step = writer.dice.pick((tile.span, shape[-1], 16, 1 if "strides" in writer.features else 64))
    pointer = writer.let("p", f"{writer.inputs(kind, tile.span + turns * step, low, high)} + {tile.text}")

    def read() -> None:
        memory.load_from(writer, pointer, shape, kind, low, high)
        writer.write(f"{pointer} += {writer.number(step, writer.dice.chance(0.3))}")

    return read


def loop(writer: Writer, near: Value, body: Body) -> None:
    if len(writer.scopes) >= _DEEPEST or writer.turns * 5 > _MOST_TURNS:
        return
    dice, name = writer.dice, writer.name("k")
    by_while = writer.maybe("while", 0.5)
    bounds, counter = ("", Counter(name, dice.pick((1, 3, 4)))) if by_while else _bounds(writer, name)
    counts = (0, 1, 1, 1, 1, 1, 2, 2, 3) if len(writer.scopes) == 1 else (0, 1)
    carried = [_carry(writer, counter.count, near) for _ in range(1 if writer.is_full else dice.pick(counts))]
    lagging = [(each.value, writer.let("last", each.value.name)) for each in carried if dice.chance(0.12)]
    read = _walking_pointer(writer, counter.count) if dice.chance(0.3) else None
    nests = len(writer.scopes) < 3 and dice.chance(0.7 if "flatten" in writer.features else 0.15)
    if by_while:
        writer.write(f"{name} = 0")
        header = f"while {name} < {writer.number(dice.pick((0, *[counter.count] * 4)))}:"
    else:
        header = f"for {name} in tl.range({bounds}{loop_settings(writer, nests)}):"
    with writer.block(header, counter):
        writer.scopes[-1] += [each.value for each in carried if dice.chance(0.5)]
        if read:
            read()
        body(dice.pick((0, 1, 1, 2)))
        if nests and not writer.is_full:
            loop(writer, any_value(writer), body)
            body(dice.below(2))
        copies = [f"{last} = {value.name}" for value, last in lagging]
        before, after = (copies, []) if dice.chance(0.5) else ([], copies)
        writer.write(*before)
        growths = [_update_somehow(writer, each) for each in carried]
        writer.write(*after)
        _keep_results(writer, [each.value for each in carried])
        if by_while:
            writer.write(f"{name} += 1")
    for value, last in lagging:
        writer.offer(dataclasses.replace(value, name=last, used=False))
    for each, growth in zip(carried, growths):
        most = each.value.high if growth is None else each.start.most + counter.count * growth
        writer.offer(dataclasses.replace(each.value, low=max(-most, each.value.low), high=most, used=False))


def _keep_results(writer: Writer, spared: list[Value]) -> None:
    for value in [each for each in writer.scopes[-1] if not each.used and each not in spared]:
        memory.store(writer, value)


def specialised_loop(writer: Writer, near: Value) -> None:
    """Warp specialisation is meant for the loop of a matrix product, alone or in a persistent outer loop."""
    if len(writer.scopes) > 1:
        return
    dice, how = writer.dice, dots.recipe(writer)
    shape, depth = (dice.pick((64, 128, 128)), dice.pick((32, 64, 128))), dice.pick((32, 64))
    if "ieee" in how.keywords or how.left is F64:
        return

    def multiply(setting: str) -> None:
        counter = Counter(writer.name("k"), dice.pick((1, 3, 5)))
        total = constant(writer, shape, how.result, 0)
        with writer.block(f"for {counter.text} in tl.range({writer.number(counter.count)}{setting}):", counter):
            a, b = memory.load(writer, (shape[0], depth), how.left), memory.load(writer, (depth, shape[1]), how.right)
            call, most = dots.product(writer, how, a, b, how.limit // 5)
            writer.write(f"{total.name} = {call}, {total.name}{how.keywords})")
        total.low, total.high = -5 * most, 5 * most

    if dice.chance(0.6):
        multiply(", warp_specialize=True")
        return
    tiles = Counter(writer.name("k"), 2)
    flatten = ", flatten=True" * dice.chance(0.5)
    with writer.block(f"for {tiles.text} in tl.range({writer.number(2)}, warp_specialize=True{flatten}):", tiles):
        multiply("")
        _keep_results(writer, [])


def branch(writer: Writer, near: Value, body: Body) -> None:
    if len(writer.scopes) >= _DEEPEST:
        return
    dice, condition = writer.dice, addresses.scalar_condition(writer)
    if len(writer.scopes) == 1 and dice.chance(0.15):
        with writer.block(f"if {condition}:"):
            body(dice.below(2))
            _keep_results(writer, [])
            writer.write("return")
        return
    near = computing(writer, near) if dice.chance(0.5) else near
    merged = dataclasses.replace(near, name=writer.let("v", near.use()), used=False)
    for header in (f"if {condition}:", "else:")[: dice.pick((1, 2))]:
        with writer.block(header):
            body(dice.pick((1, 1, 2)))
            new = _result(writer, near)
            writer.write(f"{merged.name} = {new.use()}")
            merged.low, merged.high = min(merged.low, new.low), max(merged.high, new.high)
            _keep_results(writer, [])
    writer.offer(merged)


def call(writer: Writer, near: Value, body: Body) -> None:
    """A function that is not inlined. Only scalars and pointers may be passed to one."""
    outer = writer.lines, writer.scopes, writer.counters
    writer.lines, writer.scopes = [], [[]]
    writer.counters = [Counter(writer.name("c"), each.count) for each in outer[2]]
    given = dict(zip((each.text for each in writer.counters), (each.text for each in outer[2])))
    features, writer.features = writer.features, writer.features - {"calls", "descriptors", "warp specialisation"}
    body(writer.dice.pick((1, 2)))
    _keep_results(writer, [])
    lines = writer.lines
    (writer.lines, writer.scopes, writer.counters), writer.features = outer, features
    if lines:
        words = set(re.findall(r"\w+", "\n".join(lines)))
        given |= {name: name for name in writer.arguments if name in words}
        name = writer.name("part")
        writer.helpers[name] = "\n".join(["@triton.jit(noinline=True)", f"def {name}({', '.join(given)}):", *lines])
        writer.write(f"{name}({', '.join(given.values())})")
