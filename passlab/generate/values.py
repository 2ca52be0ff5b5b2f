"""The values of a generated program.

Every value is a whole number in a known range, whatever its type. While that range fits the type, adding and
multiplying are exact in any order, so a program has one right answer.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Type:
    name: str  # As Triton spells it.
    torch: str
    bits: int
    limit: int  # Whole numbers up to this size add exactly, with a bit to spare.

    @property
    def is_float(self) -> bool:
        return "float" in self.name

    @property
    def is_fp8(self) -> bool:
        return self.is_float and self.bits == 8

    @property
    def computes(self) -> bool:
        return not self.is_fp8 and self.bits > 1

    @property
    def least(self) -> int:
        return 0 if self.name.startswith("u") or self.bits == 1 else -self.limit

    def holds(self, low: int, high: int) -> bool:
        return self.least <= low and high <= self.limit


_MOST = 1 << 20  # Wider types stop here, so that any value can pass through any of them.
F16 = Type("float16", "float16", 16, 1000)
BF16 = Type("bfloat16", "bfloat16", 16, 127)
F32 = Type("float32", "float32", 32, _MOST)
F64 = Type("float64", "float64", 64, _MOST)
E5M2 = Type("float8e5", "float8_e5m2", 8, 8)
E4M3 = Type("float8e4nv", "float8_e4m3fn", 8, 16)
BOOL = Type("int1", "bool", 1, 1)
I8 = Type("int8", "int8", 8, 127)
U8 = Type("uint8", "uint8", 8, 255)
I16 = Type("int16", "int16", 16, 32767)
I32 = Type("int32", "int32", 32, _MOST)
U32 = Type("uint32", "uint32", 32, _MOST)
I64 = Type("int64", "int64", 64, _MOST)


@dataclass(eq=False)
class Value:
    name: str
    shape: Shape
    type: Type
    low: int
    high: int
    used: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def most(self) -> int:
        return max(-self.low, self.high)

    def use(self) -> str:
        self.used = True
        return self.name


def without(shape: Shape, axis: int) -> Shape:
    return shape[:axis] + shape[axis + 1 :]


def with_side(shape: Shape, axis: int, side: int) -> Shape:
    return (*shape[:axis], side, *shape[axis + 1 :])


def along(axis: int, rank: int) -> str:
    """The subscript that lays a vector along one axis."""
    return f"[{', '.join(':' if each == axis else 'None' for each in range(rank))}]" if rank > 1 else ""


def product_range(a: Value, b: Value) -> tuple[int, int]:
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    return min(corners), max(corners)
