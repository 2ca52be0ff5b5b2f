"""Deep index arithmetic, as an offset, a mask and a value.

The compiler vectorises an access, and computes once what it takes for equal, by what it deduces of contiguity,
divisibility and constancy. Each index is worked out here as it is written, so any op may follow any other, on negative
and wrapped values too, and every access still stays in its buffer.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from passlab.generate.dice import Dice
from passlab.generate.values import F16, F32, I8, I32, Shape, Type, along, with_side
from passlab.generate.writer import Writer
from passlab.model.program import Program
from passlab.model.seed import Seed

Numbers = NDArray[np.int64]
_LARGEST = 1 << 15  # A step that would give more is dropped.
_NUMBERS = (0, 1, 2, 2, 3, 4, 4, 5, 6, 8, 8, 12, 16, 16, 32, 48, 64, 128, 256, -1, -2, -4, -16, -64)
_VERBS: dict[str, Callable[[Numbers, Numbers], Numbers]] = {
    "{} + {}": operator.add,
    "{} - {}": operator.sub,
    "{} * {}": operator.mul,
    "{} // {}": lambda a, b: (a - np.fmod(a, b)) // b,
    "{} % {}": np.fmod,
    "{} & {}": operator.and_,
    "{} | {}": operator.or_,
    "{} ^ {}": operator.xor,
    "{} << {}": operator.lshift,
    "{} >> {}": operator.rshift,
    "tl.minimum({}, {})": np.minimum,
    "tl.maximum({}, {})": np.maximum,
}
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass(frozen=True)
class Index:
    """An int32 tile or scalar, and what it holds."""

    text: str
    numbers: Numbers


def _is_defined(verb: str, right: Numbers) -> bool:
    if "<<" in verb or ">>" in verb:
        return bool(((right >= 0) & (right < 8)).all())
    return bool(right.all()) or not ("//" in verb or "%" in verb)


class Indices:
    def __init__(self, writer: Writer) -> None:
        self.writer, self.dice = writer, writer.dice
        self.size = 32 * writer.seed.warps * self.dice.pick((1, 2, 4, 4, 8))
        self.shape: Shape = tuple(self.dice.factors(self.size, self.dice.pick((1, 1, 2, 2, 3))))
        self.signed = self.dice.chance(0.3)  # Whether values may fall below zero.
        self.verbs = ["{} + {}", *self.dice.shuffled(list(_VERBS))[: self.dice.pick((2, 4, 6))]]
        self.tiles: list[Index] = []
        while not self.tiles:
            self._keep(*self._range())

    def _keep(self, text: str, numbers: Numbers) -> None:
        if numbers.shape != self.shape:
            text, numbers = f"tl.broadcast_to({text}, {list(self.shape)})", np.broadcast_to(numbers, self.shape)
        if self._allows(numbers):
            self.tiles.append(Index(self.writer.let("i", text), numbers))

    def _allows(self, numbers: Numbers) -> bool:
        """A tile of one value would hide what came before it."""
        least, most = numbers.min(), numbers.max()
        return bool(-_LARGEST * self.signed <= least < most <= _LARGEST)

    def _range(self) -> tuple[str, Numbers]:
        rank, start = len(self.shape), self.dice.pick((0, 0, 0, 0, 1, 2, 4, 16))
        if self.dice.chance(0.3):
            text = f"tl.reshape(tl.arange({start}, {start + self.size}), {list(self.shape)})"
            return text, np.arange(start, start + self.size).reshape(self.shape)
        axis = self.dice.pick((rank - 1, self.dice.below(rank)))
        sides = with_side((1,) * rank, axis, self.shape[axis])
        end = start + self.shape[axis]
        return f"tl.arange({start}, {end}){along(axis, rank)}", np.arange(start, end).reshape(sides)

    def _scalar(self) -> Index:
        number = self.dice.pick([each for each in _NUMBERS if self.signed or each >= 0])
        text = self.writer.number(number, self.dice.chance(0.3))
        return Index(f"({text})" if text.startswith("-") else text, np.array(number))

    def _tile(self) -> Index:
        return self.tiles[-1] if self.dice.chance(0.85) else self.dice.pick(self.tiles)

    def _partner(self) -> Index:
        way = self.dice.weighted({"scalar": 5, "earlier": 2 * (len(self.tiles) > 1), "range": 1.5})
        if way == "earlier":
            return self.dice.pick(self.tiles[:-1])
        return self._scalar() if way == "scalar" else Index(*self._range())

    def _combined(self, tile: Index) -> Index:
        verb, left, right = self.dice.pick(self.verbs), tile, self._partner()
        if self.dice.chance(0.2):
            left, right = right, left
        if not _is_defined(verb, right.numbers):
            return tile
        return Index(verb.format(left.text, right.text), _VERBS[verb](left.numbers, right.numbers))

    def condition(self) -> Index:
        tile, sign = self._tile(), self.dice.pick(list(_COMPARISONS))
        other = self._partner()
        if self.dice.chance(0.5):  # A bound that cuts through the tile.
            number = int(tile.numbers.flat[self.dice.below(tile.numbers.size)]) & -self.dice.pick((1, 4, 16))
            other = Index(self.writer.number(number, self.dice.chance(0.5)), np.array(number))
        left, right = (tile, other) if self.dice.chance(0.7) else (other, tile)
        return Index(f"({left.text} {sign} {right.text})", _COMPARISONS[sign](left.numbers, right.numbers))

    def _arithmetic(self) -> None:
        made = self._combined(self._tile())
        self._keep(made.text, made.numbers)

    def _select(self) -> None:
        test, (first, second) = self.condition(), self.dice.shuffled((self._tile(), self._partner()))
        if self.dice.chance(0.2):
            self._keep(f"{test.text}.to(tl.int32)", test.numbers.astype(np.int64))
        else:
            chosen = np.where(test.numbers, first.numbers, second.numbers)
            self._keep(f"tl.where({test.text}, {first.text}, {second.text})", chosen)

    def _narrow(self) -> None:
        """Goes through another type, in which a sum may wrap."""
        tile, kind = self._tile(), self.dice.pick(("int8", "uint8", "int16", "uint16", "uint32", "int64"))
        step = self.dice.pick((0, 0, 1, 2, 4, 64))
        text = f"{tile.text}.to(tl.{kind})"
        text = f"({text} + tl.full([], {step}, tl.{kind}))" if step else text
        self._keep(f"{text}.to(tl.int32)", (tile.numbers + step).astype(kind).astype(np.int32).astype(np.int64))

    def _rearrange(self) -> None:
        dice, tile, other, shape = self.dice, self._tile(), self.dice.pick(self.tiles), list(self.shape)
        sides = dice.factors(tile.numbers.size, dice.pick((2, 2, 3)))
        text, numbers = f"tl.reshape({tile.text}, {sides})", tile.numbers.reshape(sides)
        way = dice.pick(("permute", "permute", "rows", "join"))
        if way == "permute":
            order = dice.shuffled(range(len(sides)))
            text, numbers = f"tl.permute({text}, {order})", numbers.transpose(order)
        elif way == "rows":
            axis, stride = dice.below(len(sides)), dice.pick((1, 2, 4, 6, 16))
            ramp = np.arange(sides[axis]).reshape(with_side((1,) * len(sides), axis, sides[axis]))
            text = f"{text} + tl.arange(0, {sides[axis]}){along(axis, len(sides))} * {stride}"
            numbers = numbers + ramp * stride
        else:
            pairs, half = [tile.numbers.size // 2, 2], dice.below(2)
            halves = [f"tl.split(tl.reshape({each.text}, {pairs}))[{half}]" for each in (tile, other)]
            text = f"tl.join({', '.join(halves)})"
            numbers = np.stack([each.numbers.reshape(pairs)[:, half] for each in (tile, other)], -1)
        self._keep(f"tl.reshape({text}, {shape})", numbers.reshape(shape))

    def _carry(self) -> None:
        """Changes a tile in each turn of a loop, or in a branch. What holds of the start need not hold of the end."""
        dice, start, verb, partner = self.dice, self._tile(), self.dice.pick(self.verbs), self._partner()
        by_branch, turns = dice.chance(0.4), dice.pick((0, 2, 3))
        if not _is_defined(verb, partner.numbers):
            return
        numbers = start.numbers
        for _ in range(min(turns, 1) if by_branch else turns):
            numbers = _VERBS[verb](numbers, partner.numbers)
            if not self._allows(numbers):
                return
        name, count = self.writer.let("i", start.text), self.writer.number(turns)
        with self.writer.block(f"if {count} > 0:" if by_branch else f"for {self.writer.name('k')} in range({count}):"):
            self.writer.write(f"{name} = {verb.format(name, partner.text)}")
        self.tiles.append(Index(name, numbers))

    def grow(self) -> None:
        ways = {self._arithmetic: 8.0, self._select: 1.5, self._narrow: 1, self._rearrange: 1.5, self._carry: 1}
        wanted = 1 + self.dice.pick((2, 3, 4, 6))
        for _ in range(3 * wanted):
            if len(self.tiles) < wanted:
                self.dice.weighted(ways)()

    def store(self, text: str, kind: Type, mask: str = "") -> None:
        out = self.writer.outputs(kind, self.size)
        self.writer.write(f"tl.store({out} + tl.reshape(tl.arange(0, {self.size}), {list(self.shape)}), {text}{mask})")

    def load_through(self, index: Index) -> None:
        writer, dice, kind = self.writer, self.dice, self.dice.pick((I8, F16, F32, I32))
        before = -(min(int(index.numbers.min()), 0) // 64) * 64
        buffer = writer.inputs(kind, before + max(int(index.numbers.max()), 0) + 1, 1, 100)
        mask = f", mask={self.condition().text}, other=0" if dice.chance(0.3) else ""
        loaded = writer.let("v", f"tl.load({buffer}{f' + {before}' * bool(before)} + {index.text}{mask})")
        self.store(loaded, kind, f", mask={self.condition().text}" if dice.chance(0.3) else "")


def index_kernel(seed: Seed, dice: Dice) -> Program:
    indices = Indices(Writer(seed, dice))
    indices.grow()
    last = indices.tiles[-1]
    if dice.chance(0.75):
        indices.load_through(last)
    else:
        indices.store(last.text, I32)
    return indices.writer.program()
