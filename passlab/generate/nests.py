"""Loop nests through which data flows freely.

A few variables are set at the top, and any statement at any depth may read or assign any of them. So a loop comes to
yield its counter, a constant or another loop's value, two accumulators trade places, and an operand is loaded a turn
ahead. Integers wrap and floats stay small and whole, so no range is tracked.
"""

from __future__ import annotations

from collections.abc import Callable

from passlab.generate import addresses, memory
from passlab.generate.control import loop_settings
from passlab.generate.dice import Dice
from passlab.generate.values import F16, F32, I32, Value
from passlab.generate.writer import Counter, Writer
from passlab.model.program import Program
from passlab.model.seed import Seed

_FEATURES = {
    "masks": (0.3, (3, 0)),
    "pipelines": (0.7, (3, 0)),
    "branches": (0.5, (3, 0)),
    "while": (0.15, (3, 0)),
    "odd bounds": (0.4, (3, 0)),
    "indirect": (0.15, (3, 0)),
    "atomics": (0.15, (3, 0)),
    "flatten": (0.3, (3, 3)),
    "unrolling": (0.2, (3, 2)),
    "descriptors": (0.25, (3, 4)),
}
_SCALAR, _VECTOR, _ROW, _OPERAND, _ACCUMULATOR = "s", "u", "row", "a", "acc"  # Also the stems of their names.
_STYLES = {
    (_SCALAR,): 2.0,
    (_SCALAR, _VECTOR): 3.0,
    (_ROW, _ACCUMULATOR): 1.5,
    (_OPERAND, _ACCUMULATOR): 4.0,
    (_SCALAR, _ROW, _OPERAND, _ACCUMULATOR): 1.5,
}
_DEEPEST = 4  # Blocks in each other, the function included.


class _Nest:
    def __init__(self, writer: Writer) -> None:
        self.writer, self.dice = writer, writer.dice
        self.kinds = self.dice.weighted(_STYLES)
        side = self.dice.pick((16, 32, 64, 64)) if writer.seed.warps >= 4 else self.dice.pick((16, 32))
        self.length = 32 * writer.seed.warps * self.dice.pick((1, 4))
        self.forms = {
            _SCALAR: ((), I32),
            _VECTOR: ((self.length,), I32),
            _ROW: ((side,), F32),
            _OPERAND: ((side, side), F16),
            _ACCUMULATOR: ((side, side), F32),
        }
        self.variables: dict[str, list[str]] = {kind: [] for kind in self.forms}
        self.loop_variables: list[str] = []
        self.copying = self.dice.pick((1, 2, 4))  # How much likelier an assignment is that computes nothing.

    def declare(self) -> None:
        for kind in self.kinds:
            for _ in range(self.dice.pick((1, 2, 2))):
                start = self._constant(kind) if self.dice.chance(0.2 if kind == _OPERAND else 0.6) else self._load(kind)
                self.variables[kind].append(self.writer.let(kind, start))

    def store_variables(self) -> None:
        names = [(kind, name) for kind in self.kinds for name in self.variables[kind]]
        for at, (kind, name) in enumerate(reversed(names)):
            if at == 0 or self.dice.chance(0.3 if kind == _OPERAND else 0.8):
                memory.store(self.writer, self._value(kind, name))

    def _value(self, kind: str, name: str) -> Value:
        return Value(name, *self.forms[kind], 0, 1)

    def _constant(self, kind: str) -> str:
        shape, element = self.forms[kind]
        number = self.dice.pick((0, 0, 0, 1))
        return f"tl.full({list(shape)}, {number}, {self.writer.spell(element)})" if shape else str(number)

    def _load(self, kind: str) -> str:
        loaded = [each for each in self.writer.values if (each.shape, each.type) == self.forms[kind]]
        if loaded and self.dice.chance(0.25):
            return self.dice.recent(loaded).name
        return memory.load(self.writer, *self.forms[kind]).name

    def _leaf(self, kind: str) -> str:
        if kind == _SCALAR and self.loop_variables and self.dice.chance(0.3):
            return self.dice.pick(self.loop_variables)
        is_held = self.variables[kind] and self.dice.chance(0.3 if kind == _OPERAND else 0.65)
        return self.dice.pick(self.variables[kind]) if is_held else self._load(kind)

    def _condition(self) -> str:
        if self.variables[_SCALAR] and self.dice.chance(0.3):
            return f"({self.dice.pick(self.variables[_SCALAR])} & 1) == {self.dice.below(2)}"
        return addresses.scalar_condition(self.writer)

    def _looked_up(self, index: str) -> str:
        return f"tl.load({self.writer.inputs(I32, 2 * self.length, 0, 99)} + {index})"

    def _product(self) -> str:
        """The call lacks its accumulator and bracket."""
        operands = [self._leaf(_OPERAND) for _ in range(2)]
        ways = ("{}",) * 6 + ("tl.trans({})", "-{}")
        return "tl.dot(" + ", ".join(self.dice.pick(ways).format(each) for each in operands)

    def _updates(self, kind: str, name: str) -> dict[Callable[[], str], float]:
        """Expressions that `name` may be set to. Each writes the loads that it needs only once it is chosen."""
        leaf, pick, window = self._leaf, self.dice.pick, self.length - 1
        if kind == _SCALAR:
            return {
                lambda: f"{name} * 3 + {leaf(kind)}": 3,
                lambda: f"{leaf(kind)} {pick('+-^')} {pick(('1', leaf(kind)))}": 3,
                lambda: self._looked_up(f"({leaf(kind)} & {window})"): 1.5,
            }
        if kind == _VECTOR:
            return {
                lambda: f"{name} * 3 + {leaf(kind)}": 3,
                lambda: f"{leaf(kind)} {pick('+-^')} {leaf(pick((kind, _SCALAR)))}": 3,
                lambda: self._looked_up(f"({leaf(kind)} & {window})"): 1,
                lambda: self._looked_up(f"({leaf(_SCALAR)} & 1) * 16 + tl.arange(0, {self.length})"): 1.5,
            }
        if kind == _ROW:
            return {
                lambda: f"{leaf(kind)} + tl.sum({leaf(_ACCUMULATOR)}, {pick('011')})": 3,
                lambda: f"tl.maximum({leaf(kind)}, tl.max({leaf(_ACCUMULATOR)}, {pick('011')}))": 2,
            }
        if kind == _OPERAND:
            return {
                lambda: self._load(kind): 5,
                lambda: f"tl.clamp({leaf(_ACCUMULATOR)}, -1.0, 1.0).to(tl.float16)": 2,
            }
        multiplies = _OPERAND in self.kinds
        return {
            lambda: f"{self._product()}, {name})": 8 * multiplies,
            lambda: f"{self._product()}, {leaf(kind)})": 3 * multiplies,
            lambda: f"{self._product()})": 1.5 * multiplies,
            lambda: f"{leaf(kind)} {pick('+-')} {self._product()})": 2 * multiplies,
            lambda: f"{leaf(kind)} + {self._load(kind)}": 1,
            lambda: f"{name} * tl.clamp({leaf(_ROW)}, -1.0, 1.0)[:, None]": 1,
            lambda: f"tl.trans({leaf(kind)})": 0.3,
        }

    def _variable(self) -> tuple[str, str]:
        kind = self.kinds[-1] if self.dice.chance(0.4) else self.dice.pick(self.kinds)
        return kind, self.dice.pick(self.variables[kind])

    def _assign(self) -> None:
        kind, name = self._variable()
        ways = self._updates(kind, name)
        others = [each for each in self.variables[kind] if each != name] + self.loop_variables * (kind == _SCALAR)
        ways[lambda: self.dice.pick(others)] = 1.5 * self.copying * bool(others)
        ways[lambda: self._constant(kind)] = 0.5 * self.copying
        ways[lambda: self._load(kind)] = 0.7
        ways[lambda: f"tl.where({self._condition()}, {self._constant(kind)}, {self._leaf(kind)})"] = 0.7
        self.writer.write(f"{name} = {self.dice.weighted(ways)()}")

    def _swap(self) -> None:
        names = self.variables[self._variable()[0]]
        if len(names) > 1:
            self.writer.write(f"{', '.join(names)} = {', '.join(reversed(names))}")

    def _store(self) -> None:
        memory.store(self.writer, self._value(*self._variable()))

    def _count(self) -> None:
        """An atomic that runs a turn too often, or too early, shows in memory and in what it returns."""
        kind = _VECTOR if _VECTOR in self.kinds else _SCALAR
        if kind in self.kinds:
            counts = self.writer.inputs(I32, self.length, 0, 3) + f" + tl.arange(0, {self.length})" * (kind == _VECTOR)
            self.writer.write(f"{self.dice.pick(self.variables[kind])} = tl.atomic_add({counts}, 1)")

    def _branch(self) -> None:
        for header in (f"if {self._condition()}:", "else:")[: self.dice.pick((1, 1, 2))]:
            with self.writer.block(header):
                self._statements(self.dice.pick((1, 1, 2)))

    def _range(self, name: str) -> tuple[str, Counter, str]:
        """The arguments of a range, what counts its turns, and its variable as an int32."""
        writer, dice = self.writer, self.dice
        turns = dice.pick((0, 1, 2, 2, 3, 3, 4, 5))
        if writer.counters and dice.chance(0.2):
            outer = dice.recent(writer.counters)
            return outer.text, Counter(name, outer.count), name
        if not writer.maybe("odd bounds", 0.7):
            return writer.number(turns, dice.chance(0.8)), Counter(name, max(turns, 1)), name
        start, step = dice.pick((0, 0, 2, 7, -3, -40, (1 << 31) - 100)), dice.pick((1, 2, 3, 16, -1, -2))
        end = start + turns * step - dice.below(abs(step)) * (step // abs(step))
        kind = dice.pick(("int32", "int32", "int64", *["uint32"] * (step > 0 and min(start, end) >= 0)))
        bounds = [writer.number(each, dice.chance(0.7)) for each in (start, end)]
        bounds.append(writer.number(step, step > 0 and dice.chance(0.4)))
        if kind != "int32":
            bounds = [f"tl.cast({each}, tl.{kind})" for each in bounds[:2]] + bounds[2:]
        narrow = name if kind == "int32" else f"{name}.to(tl.int32)"
        return ", ".join(bounds), Counter(f"(({narrow} - {start}) // {step})", max(turns, 1)), narrow

    def loop(self) -> None:
        writer, dice, name = self.writer, self.dice, self.writer.name("k")
        depth = len(writer.scopes)
        nests = depth < _DEEPEST - 1 and dice.chance((0.9 if "flatten" in writer.features else 0.3) / depth**2)
        by_while = writer.maybe("while", 0.5)
        if by_while:
            writer.write(f"{name} = 0")
            counter, variable = Counter(name, 3), name
            header = f"while {name} < {writer.number(dice.pick((0, 2, 3, 3)))}:"
        else:
            bounds, counter, variable = self._range(name)
            header = f"for {name} in tl.range({bounds}{loop_settings(writer, nests)}):"
        self.loop_variables.append(variable)
        with writer.block(header, counter):
            self._statements(dice.pick((0, 1, 2) if nests else (2, 3, 3, 4, 5)))
            for _ in range(dice.pick((1, 1, 1, 1, 2)) * nests):
                self.loop()
                self._statements(dice.pick((0, 1, 1, 2)))
            if by_while:
                writer.write(f"{name} += 1")
        self.loop_variables.pop()

    def _statements(self, count: int) -> None:
        features, has_room = self.writer.features, len(self.writer.scopes) < _DEEPEST
        ways = {self._assign: 7, self._store: 1.8, self._swap: 0.5, self._count: 1.5 * ("atomics" in features)}
        ways[self._branch] = 2 * ("branches" in features and has_room)
        for _ in range(count):
            self.dice.weighted(ways)()


def nest_kernel(seed: Seed, dice: Dice) -> Program:
    writer = Writer(seed, dice)
    writer.draw_features(_FEATURES)
    nest = _Nest(writer)
    nest.declare()
    for _ in range(dice.pick((1, 1, 1, 1, 2))):
        nest.loop()
    nest.store_variables()
    return writer.program()
