"""The operations that terms are made of: the value of each, and its bounds."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Range = tuple[int, int]
INFINITY = 1 << 256  # A bound this large means that there is none.
UNBOUNDED = (-INFINITY, INFINITY)
LONGEST_SHIFT = 128  # A GPU treats all amounts past a type's width alike, and negative ones as very large.
SINGLE_DIGITS = 24  # Of a float32.


def type_range(bits: int, unsigned: bool = False) -> Range:
    return (0, (1 << bits) - 1) if unsigned or bits == 1 else (-(1 << bits - 1), (1 << bits - 1) - 1)


def contains(outer: Range, inner: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def hull(*ranges: Range) -> Range:
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def is_bounded(limits: Range) -> bool:
    return limits[0] > -INFINITY and limits[1] < INFINITY


@dataclass(frozen=True)
class Site:
    """An op that can wrap, with the calls that lead to it."""

    op: Any
    bits: int
    unsigned: bool = False
    callers: tuple[Any, ...] = ()
    saturates: bool = False  # As a conversion from a float does.
    repeated: bool = False  # It stands for all the steps that a loop has added so far.

    @property
    def limits(self) -> Range:
        return type_range(self.bits, self.unsigned)

    def wrap(self, value: int) -> int:
        low, high = self.limits
        return min(max(value, low), high) if self.saturates else (value - low) % (1 << self.bits) + low


@dataclass(frozen=True, eq=False)
class Table:
    """The known contents of an integer tensor's buffer."""

    name: str
    start: int  # The address of the first value.
    step: int
    values: Any  # A NumPy array.
    _ranges: dict[range, Range] = field(default_factory=dict)

    @property
    def addresses(self) -> Range:
        return self.start, self.start + self.step * (len(self.values) - 1)

    def at(self, address: int) -> int | None:
        index = (address - self.start) // self.step
        return int(self.values[index]) if 0 <= index < len(self.values) else None

    def span(self, low: int, high: int) -> range:
        first, last = ((address - self.start) // self.step for address in (low, high))
        return range(min(max(first, 0), len(self.values)), max(min(last + 1, len(self.values)), 0))

    def range_at(self, low: int, high: int) -> Range:
        span = self.span(low, high) or range(len(self.values))
        if span not in self._ranges:
            values = self.values[span.start : span.stop]
            self._ranges[span] = int(values.min()), int(values.max())
        return self._ranges[span]

    def runs(self, span: range, most: int) -> list[range] | None:
        """The runs of equal values within a span, unless there are more than `most`."""
        values = self.values[span.start : span.stop]
        changes = (values[1:] != values[:-1]).nonzero()[0]
        if len(changes) >= most:
            return None
        edges = [span.start, *(span.start + 1 + changes).tolist(), span.stop] if span else []
        return [range(start, stop) for start, stop in itertools.pairwise(edges)]

    def stretches_without(self, address: int, guess: int) -> list[range]:
        """Around an entry that is not `guess`: its run, all on its side of `guess`, and the two that end that."""
        index = (address - self.start) // self.step
        value = int(self.values[index])
        run = _stretch(self.values == value, index)
        side = _stretch(self.values < guess if value < guess else self.values > guess, index)
        ends = (each for each in (side.start - 1, side.stop) if 0 <= each < len(self.values))
        return [run, side, *(range(each, each + 1) for each in ends)]


def _stretch(holds: Any, index: int) -> range:
    """The longest range around `index` over which an array of booleans holds."""
    before, after = (~holds[:index]).nonzero()[0], (~holds[index:]).nonzero()[0]
    return range(int(before[-1]) + 1 if len(before) else 0, index + int(after[0]) if len(after) else len(holds))


def quotient(a: int, b: int) -> int:
    """Towards zero, as the hardware divides."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _rounded(value: int) -> int:
    """To the digits of a float32, with ties to even."""
    unit = 1 << max(abs(value).bit_length() - SINGLE_DIGITS, 0)
    kept, rest = divmod(value, unit)
    goes_up = 2 * rest > unit or (2 * rest == unit and kept % 2 == 1)
    return (kept + goes_up) * unit


# None is a value that is not known.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": lambda a, b: product if -INFINITY < (product := a * b) < INFINITY else None,
    "div": lambda a, b: quotient(a, b) if b else None,
    "rem": lambda a, b: a - b * quotient(a, b) if b else None,
    "floor": lambda a, b: a // b if b else None,
    "mod": lambda a, b: a % b if b else None,
    "power": lambda a: 1 << (a if 0 <= a < LONGEST_SHIFT else LONGEST_SHIFT),
    "round": _rounded,
    "as_unsigned": lambda a, span: a + span if a < 0 else a,
    "as_signed": lambda a, span: a - span if 2 * a >= span else a,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "lt": lambda a, b: int(a < b),
    "eq": lambda a, b: int(a == b),
}
_NEED_FINITE_OPERANDS = frozenset(("add", "sub", "mul", "div", "floor", "round", "as_unsigned", "as_signed"))


def bounds(op: str, info: Any, ranges: list[Range]) -> Range:
    """The second operand of `floor` and `mod` is positive, and that of `as_signed` and `as_unsigned` is constant."""
    if op in _NEED_FINITE_OPERANDS and not (is_bounded(ranges[0]) and is_bounded(ranges[-1])):
        return UNBOUNDED
    found = _bounds(op, info, ranges)
    return found if contains(UNBOUNDED, found) and found[0] < INFINITY and found[1] > -INFINITY else UNBOUNDED


def _bounds(op: str, info: Any, ranges: list[Range]) -> Range:
    (a, b), (c, d) = ranges[0], ranges[-1]
    if op in ("add", "min", "max"):
        return OPERATIONS[op](a, c), OPERATIONS[op](b, d)
    if op == "sub":
        return a - d, b - c
    if op == "mul" or (op in ("div", "floor") and (c > 0 or d < 0)):
        function = operator.mul if op == "mul" else OPERATIONS[op]
        corners = [function(x, y) for x in (a, b) for y in (c, d)]
        return min(corners), max(corners)
    if op in ("div", "floor"):
        return (0, b) if min(a, c) >= 0 else (-max(-a, b), max(-a, b))
    if op in ("rem", "mod"):
        return _remainder_bounds(op, ranges)
    if op == "lt":
        return int(b < c), int(a < d)
    if op == "eq":
        return int(a == b == c == d), int(a <= d and c <= b)
    if op == "select":
        return ranges[2] if b == 0 else ranges[1] if a > 0 else hull(ranges[1], ranges[2])
    if op in ("and", "or", "xor"):
        return _bitwise_bounds(op, ranges)
    if op == "power":
        return (1 if b >= 0 else 1 << LONGEST_SHIFT, 1 << LONGEST_SHIFT) if a < 0 else _at_ends(op, a, b)
    if op == "round":
        return _at_ends(op, a, b)
    if op in ("as_unsigned", "as_signed"):
        jump = 0 if op == "as_unsigned" else (c + 1) // 2
        values = [OPERATIONS[op](each, c) for each in (a, b, jump - 1, jump) if a <= each <= b]
        return min(values), max(values)
    if op == "wrap":
        in_one_piece = is_bounded((a, b)) and info.wrap(b) - info.wrap(a) == b - a
        return (info.wrap(a), info.wrap(b)) if in_one_piece or info.saturates else info.limits
    return info.range_at(a, b) if op == "table" else (a, b)


def _at_ends(op: str, low: int, high: int) -> Range:
    return OPERATIONS[op](low), OPERATIONS[op](high)


def _remainder_bounds(op: str, ranges: list[Range]) -> Range:
    (a, b), (c, d) = ranges
    most = max(max(abs(c), abs(d)) - 1, 0) if is_bounded((c, d)) else INFINITY
    if a >= 0 and b < INFINITY and c == d > 0 and a // c == b // c:
        return a % c, b % c
    return (0, most) if op == "mod" and a < 0 else (max(min(a, 0), -most), min(max(b, 0), most))


def _bitwise_bounds(op: str, ranges: list[Range]) -> Range:
    (a, b), (c, d) = ranges
    if a == b and c == d:
        return (OPERATIONS[op](a, c),) * 2
    if op == "and" and max(a, c) >= 0:
        return 0, min(high for low, high in ranges if low >= 0)
    if not all(map(is_bounded, ranges)):
        return UNBOUNDED
    top = 1 << max((each if each >= 0 else ~each).bit_length() for each in (a, b, c, d))
    return (max(a, c) if op == "or" else 0, top - 1) if min(a, c) >= 0 else (-top, top - 1)
