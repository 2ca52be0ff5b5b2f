"""A kernel being written: its lines, its arguments, and the values in scope."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from passlab.generate.dice import Dice
from passlab.generate.values import (
    BF16,
    BOOL,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U32,
    Shape,
    Type,
    Value,
)
from passlab.model.program import Program
from passlab.model.seed import Seed

_TYPES = {
    F32: 6,
    F16: 5,
    BF16: 3,
    I32: 4,
    I8: 2,
    I64: 1.5,
    F64: 1,
    I16: 1,
    U8: 0.7,
    U32: 0.5,
    E5M2: 1,
    E4M3: 1,
    BOOL: 0.7,
}
_ENOUGH_LINES = 20


@dataclass(frozen=True)
class Counter:
    """Something that counts from 0 to below `count`: the program's number, or the turn of a loop."""

    text: str
    count: int


class Writer:
    def __init__(self, seed: Seed, dice: Dice, language: str = "tl") -> None:
        self.seed, self.dice, self.tl = seed, dice, language
        self.features: set[str] = set()
        self.lines: list[str] = []
        self.arguments: dict[str, str] = {}
        self.helpers: dict[str, str] = {}
        self.imports: dict[str, None] = {}
        self.options = {"num_warps": str(seed.warps), "num_stages": str(seed.stages)}
        self.scopes: list[list[Value]] = [[]]
        self.counters: list[Counter] = []
        self.programs = 1
        self.sides: Sequence[int] = (16,)
        self.largest = 1024  # Elements in a tile.
        self._names = 0
        self.has_e4m3 = seed.release >= (3, 5) if seed.arch.is_amd else seed.arch.is_since(89)
        usable = {kind: weight for kind, weight in _TYPES.items() if kind is not E4M3 or self.has_e4m3}
        self.types = [dice.weighted(usable) for _ in range(dice.pick((1, 2, 2, 3, 4)))]

    def since(self, *release: int) -> bool:
        return self.seed.release >= release

    def draw_features(self, features: Mapping[str, tuple[float, tuple[int, int]]], rarity: float = 1) -> None:
        """Each comes with the share of programs that have it, and the first release that does."""
        self.features = {
            name for name, (share, since) in features.items() if self.dice.chance(share * rarity) and self.since(*since)
        }

    def maybe(self, feature: str, probability: float = 0.5) -> bool:
        return feature in self.features and self.dice.chance(probability)

    def name(self, stem: str) -> str:
        self._names += 1
        return f"{stem}{self._names}"

    def spell(self, kind: Type) -> str:
        return f"{self.tl}.{kind.name}"

    def write(self, *lines: str) -> None:
        self.lines += ["    " * len(self.scopes) + line for line in lines]

    def hoist(self, line: str) -> None:
        """Writes at the top of the kernel what depends on its arguments alone."""
        self.lines.insert(0, f"    {line}")

    def let(self, stem: str, expression: str) -> str:
        name = self.name(stem)
        self.write(f"{name} = {expression}")
        return name

    def pair(self, expression: str) -> tuple[str, str]:
        names = self.name("v"), self.name("v")
        self.write(f"{', '.join(names)} = {expression}")
        return names

    def value(self, expression: str, shape: Sequence[int], kind: Type, low: int, high: int) -> Value:
        return self.offer(Value(self.let("v", expression), tuple(shape), kind, low, high))

    def offer(self, value: Value) -> Value:
        assert value.type.holds(value.low, value.high), f"{self.seed}: {value} is not exact"
        self.scopes[-1].append(value)
        return value

    def like(self, old: Value, expression: str, shape: Sequence[int] | None = None) -> Value:
        """The elements of `old`, perhaps rearranged."""
        return self.value(expression, old.shape if shape is None else shape, old.type, old.low, old.high)

    @property
    def values(self) -> list[Value]:
        return [value for scope in self.scopes for value in scope]

    @contextlib.contextmanager
    def block(self, header: str, counter: Counter | None = None) -> Iterator[None]:
        self.write(header)
        self.scopes.append([])
        self.counters += [counter] if counter else []
        start = len(self.lines)
        yield
        if len(self.lines) == start:
            self.write("pass")
        self.scopes.pop()
        if counter:
            self.counters.pop()

    @property
    def is_full(self) -> bool:
        """Many small programs find more in an hour than a few large ones, and are quicker to reduce."""
        return len(self.lines) >= _ENOUGH_LINES

    @property
    def turns(self) -> int:
        """How often the current line can run, in all programs together."""
        return math.prod(counter.count for counter in self.counters)

    def number(self, value: int, at_run_time: bool = True) -> str:
        """As an argument it hides from constant folding, and Triton notes only whether 16 divides it."""
        if not at_run_time or value == 1:
            return str(value)
        name = self.name("n")
        self.arguments[name] = str(value)
        return name

    def inputs(self, kind: Type, count: int, low: int, high: int, skip: int = 0) -> str:
        data = f"torch.randint({low}, {high + 1}, ({count + skip},)).to('cuda', torch.{kind.torch})"
        return self.argument("x", data + f"[{skip}:]" * bool(skip))

    def outputs(self, kind: Type, count: int, skip: int = 0) -> str:
        data = f"torch.zeros({count + skip}, dtype=torch.{kind.torch}, device='cuda')"
        return self.argument("out", data + f"[{skip}:]" * bool(skip))

    def argument(self, stem: str, expression: str) -> str:
        name = self.name(stem)
        self.arguments[name] = expression
        return name

    def helper(self, name: str, parameters: str, result: str) -> str:
        jit = "triton.jit" if self.tl == "tl" else "gluon.jit"
        self.helpers[name] = f"@{jit}\ndef {name}({parameters}):\n    return {result}"
        return name

    def shape(self, rank: int | None = None) -> Shape:
        rank = self.dice.weighted({1: 2, 2: 8, 3: 1.5, 4: 0.2}) if rank is None else rank
        sides = [self.dice.pick(self.sides) for _ in range(rank)]
        if rank == 1 and self.dice.chance(0.5):
            sides[0] *= self.dice.pick((4, 16))
        while math.prod(sides) > self.largest:
            at = 0 if rank > 2 and sides[0] > 2 else sides.index(max(sides))
            sides[at] //= 2
        return tuple(sides)

    def type(self) -> Type:
        return self.dice.pick(self.types)

    def program(self, decorator: str = "triton.jit") -> Program:
        kernel = "\n".join([f"@{decorator}", f"def kernel({', '.join(self.arguments)}):", *self.lines])
        definitions = (*self.helpers.values(), kernel)
        return Program(tuple(self.imports), definitions, self.arguments, self.options, (self.programs,))
