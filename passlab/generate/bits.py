"""Elementwise arithmetic on every bit of every type.

Inputs fill their types, and are read several to a thread, so that narrow ones are packed in registers. This is for the
conversions and the instructions that the lowering, LLVM and ptxas choose. No op here rounds in a way that is left open.
"""

from __future__ import annotations

from dataclasses import dataclass

from passlab.generate.dice import Dice
from passlab.generate.writer import Writer
from passlab.model.program import Program
from passlab.model.seed import Seed

_WIDTHS = {8: 3.0, 16: 3.0, 32: 2.0, 64: 1.5}
_FLOATS = ("float16", "bfloat16", "float32", "float64")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


@dataclass(frozen=True)
class _Integer:
    bits: int
    signed: bool

    def __str__(self) -> str:
        return f"tl.{'int' if self.signed else 'uint'}{self.bits}"


class _Bits:
    def __init__(self, writer: Writer) -> None:
        self.writer, self.dice = writer, writer.dice
        self.size = 32 * writer.seed.warps * self.dice.pick((1, 2, 4, 4, 8))
        self.types = [
            _Integer(self.dice.weighted(_WIDTHS), self.dice.chance(0.6)) for _ in range(self.dice.below(3) + 1)
        ]
        self.tiles: list[tuple[str, _Integer]] = []
        self.lanes = writer.let("i", f"tl.arange(0, {self.size})")

    def _load(self, kind: _Integer) -> str:
        half = 1 << min(kind.bits, 63) - 1 if self.dice.chance(0.75) else 4  # Small values are often equal, or zero.
        data = f"torch.randint({-half}, {half}, ({self.size},)).to('cuda', torch.int{kind.bits})"
        mask = f", mask={self.lanes} < {self.writer.number(self.size - 16)}, other=1" if self.dice.chance(0.15) else ""
        loaded = f"tl.load({self.writer.argument('x', data)} + {self.lanes}{mask})"
        self.tiles.append((self.writer.let("v", loaded if kind.signed else f"{loaded}.to({kind})"), kind))
        return self.tiles[-1][0]

    def _tile(self, kind: _Integer) -> str:
        if not self.tiles:
            return self._load(kind)
        name, own = self.tiles[-1] if self.dice.chance(0.8) else self.dice.pick(self.tiles)
        return name if own == kind else f"{name}.to({kind})"

    def _constant(self, kind: _Integer) -> str:
        dice, span = self.dice, 1 << kind.bits
        power = 1 << dice.below(kind.bits)
        number = dice.pick((power, power - 1, -power, span // 2 - 1, 255, dice.below(span), dice.below(12))) % span
        return f"tl.full([], {number - span * (kind.signed and number >= span // 2)}, {kind})"

    def _partner(self, kind: _Integer) -> str:
        """Not the latest tile, which is mostly on the other side."""
        way = self.dice.weighted({"constant": 4, "load": 2, "earlier": 3 * (len(self.tiles) > 1)})
        if way == "earlier":
            return f"{self.dice.pick(self.tiles[:-1])[0]}.to({kind})"
        return self._constant(kind) if way == "constant" else self._load(kind)

    def _test(self) -> str:
        kind = self.dice.pick(self.types)
        return f"({self._tile(kind)} {self.dice.pick(_COMPARISONS)} {self._partner(kind)})"

    def _through_floats(self, a: str, b: str, kind: _Integer) -> str:
        """Values of up to 14 bits round in the halves, but overflow no type on the way."""
        dice, first, second = self.dice, self.dice.pick(_FLOATS), self.dice.pick(_FLOATS)
        x, y = (f"({each} >> {max(kind.bits - 14, 1)}).to(tl.{first})" for each in (a, b))
        ways = [x, f"tl.maximum({x}, {y})", f"tl.minimum({x}, {y})", f"tl.abs({x})", f"tl.where({x} < {y}, {x}, {y})"]
        return f"{dice.pick(ways)}.to(tl.{second})"

    def step(self) -> None:
        dice, kind = self.dice, self.dice.pick(self.types)
        a, b, count = self._tile(kind), self._partner(kind), dice.below(kind.bits)
        divisor = f"(({b} >> 1 & {(1 << kind.bits - 2) - 1}) | 1)" if dice.chance(0.5) else dice.pick((3, 4, 7, 10, 64))
        ways = {
            lambda: f"{a} {dice.pick('+-*')} {b}": 4,
            lambda: f"{a} {dice.pick('&|^')} {b}": 3,
            lambda: f"{a} {dice.pick(('<<', '>>'))} {count}": 3,
            lambda: f"{a} {dice.pick(('<<', '>>'))} ({b} & {kind.bits - 1})": 1,
            lambda: f"({a} << {count}) | ({b} >> {-count % kind.bits})": 1,
            lambda: f"{a} {dice.pick(('//', '%'))} {divisor}": 1.5,
            lambda: f"tl.{dice.pick(('minimum', 'maximum'))}({a}, {b})": 2.5,
            lambda: f"tl.where({self._test()}, {a}, {b})": 2.5,
            lambda: f"{self._test()} {dice.pick(('&', '|', '^', '==', '<'))} {self._test()}": 1,
            lambda: dice.pick((f"~{a}", f"tl.abs({a})", f"-{a}" if kind.signed else a)): 1.5,
            lambda: f"tl.umulhi({a}, {b})": 0.7 * (kind.bits >= 32 and not kind.signed),
            lambda: self._through_floats(a, b, kind): 2,
        }
        text = dice.weighted(ways)()
        self.tiles.append((self.writer.let("v", f"({text}).to({kind})"), kind))

    def store(self) -> None:
        name, kind = self.tiles[-1]
        bits = self.dice.pick((kind.bits, kind.bits, self.dice.pick(self.types).bits))
        out = self.writer.argument("out", f"torch.zeros({self.size}, dtype=torch.int{bits}, device='cuda')")
        self.writer.write(f"tl.store({out} + {self.lanes}, {name}.to(tl.int{bits}))")


def bit_kernel(seed: Seed, dice: Dice) -> Program:
    bits = _Bits(Writer(seed, dice))
    for _ in range(dice.pick((2, 3, 4))):
        for _ in range(dice.pick((1, 2, 3, 4))):
            bits.step()
        bits.store()
    return bits.writer.program()
