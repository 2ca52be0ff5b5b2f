"""Integer expressions over a launch's program ids, loop trips and tensor indices.

A term means an exact integer. Wherever the machine would cut a result to a narrow type there is a `fit` term, so one
graph holds both meanings: exact evaluation passes through a `fit`, and machine evaluation wraps there. Every term
carries bounds on its exact value, which is all that most accesses need.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from passlab.model.questions import Unknown

Range = tuple[int, int]
HUGE = 1 << 63


@dataclass(eq=False, slots=True)
class Term:
    op: str
    args: tuple[Term, ...]
    info: Any  # A constant's value, a variable's name, a `Site`, a `Table`, or why a value is unknown.
    low: int
    high: int
    order: int  # Later than that of all its arguments.
    plain: Term = field(init=False, repr=False)  # The same without any `fit`; equal expressions share it.

    @property
    def value(self) -> int | None:
        return self.low if self.low == self.high else None


@dataclass(frozen=True)
class Site:
    """An op that can wrap."""

    op: Any
    bits: int
    unsigned: bool = False  # A conversion that reads its operand as unsigned.

    @property
    def limits(self) -> Range:
        return (0, (1 << self.bits) - 1) if self.unsigned else signed_range(self.bits)

    def wrap(self, value: Any) -> Any:
        return (value - self.limits[0]) % (1 << self.bits) + self.limits[0]


@dataclass(frozen=True, eq=False)
class Table:
    """The known contents of an integer tensor's buffer."""

    name: str
    start: int  # The address of the first value.
    step: int
    values: Any  # A NumPy array.

    def at(self, address: int) -> int | None:
        index = (address - self.start) // self.step
        return int(self.values[index]) if 0 <= index < len(self.values) else None

    def span(self, low: int, high: int) -> range:
        return range(
            max((low - self.start) // self.step, 0), min((high - self.start) // self.step + 1, len(self.values))
        )


def signed_range(bits: int) -> Range:
    return (0, 1) if bits == 1 else (-(1 << bits - 1), (1 << bits - 1) - 1)


def quotient(a: int, b: int) -> int:
    """Towards zero, as the hardware divides."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: quotient(a, b) if b else None,
    "rem": lambda a, b: a - b * quotient(a, b) if b else None,
    "floor": lambda a, b: a // b if b else None,
    "mod": lambda a, b: a % b if b else None,
    "power": lambda a: 1 << a if 0 <= a < 64 else None,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "lt": lambda a, b: int(a < b),
    "eq": lambda a, b: int(a == b),
}


def bounds(op: str, info: Any, ranges: list[Range]) -> Range:
    (a, b), (c, d) = ranges[0], ranges[-1]
    if op in ("add", "min", "max"):
        return OPERATIONS[op](a, c), OPERATIONS[op](b, d)
    if op == "sub":
        return a - d, b - c
    if op == "mul" or (op in ("div", "floor") and (c > 0 or d < 0)):
        corners = [OPERATIONS[op](x, y) for x in (a, b) for y in (c, d)]
        return min(corners), max(corners)
    if op in ("div", "floor"):
        return -max(-a, b), max(-a, b)
    if op in ("rem", "mod"):
        most = max(max(abs(c), abs(d)) - 1, 0)
        if a >= 0 and c == d > 0 and a // c == b // c:
            return a % c, b % c
        return (0, most) if op == "mod" and a < 0 else (max(min(a, 0), -most), min(max(b, 0), most))
    if op == "lt":
        return int(b < c), int(a < d)
    if op == "eq":
        return int(a == b == c == d), int(a <= d and c <= b)
    if op == "select":
        chosen = [ranges[1]] * (b > 0) + [ranges[2]] * (a == 0)
        return min(each[0] for each in chosen), max(each[1] for each in chosen)
    if op == "power":
        return 1 << min(max(a, 0), 63), 1 << min(max(b, 0), 63)
    if op == "table":
        span = info.span(a, b)
        values = info.values[span.start : span.stop] if span else info.values
        return int(values.min()), int(values.max())
    return _bitwise_bounds(op, ranges) if op in ("and", "or", "xor") else (a, b)


def _bitwise_bounds(op: str, ranges: list[Range]) -> Range:
    (a, b), (c, d) = ranges
    if a == b and c == d:
        return (OPERATIONS[op](a, c),) * 2
    if op == "and" and max(a, c) >= 0:
        return 0, min(high for low, high in ranges if low >= 0)
    top = 1 << max(abs(each).bit_length() for each in (a, b, c, d))
    return (max(a, c) if op == "or" else 0, top - 1) if min(a, c) >= 0 else (-top, top - 1)


class Terms:
    """Makes terms, each only once."""

    def __init__(self) -> None:
        self._made: dict[tuple[Any, ...], Term] = {}
        self.true, self.false = self.constant(1), self.constant(0)

    def _term(self, op: str, args: tuple[Term, ...], info: Any, limits: Range | None = None) -> Term:
        key = (op, args, info, limits)
        if (term := self._made.get(key)) is None:
            plain = tuple(each.plain for each in args)
            twin = plain[0] if op in ("fit", "offset") else self._term(op, plain, info) if plain != args else None
            limits = limits or bounds(op, info, [(each.low, each.high) for each in args])
            term = self._made[key] = Term(op, args, info, *limits, len(self._made))
            term.plain = twin or term
        return term

    def constant(self, value: int) -> Term:
        return self._term("constant", (), value, (value, value))

    def leaf(self, op: str, info: Any, low: int, high: int) -> Term:
        """A `variable` to search over, a kernel's `argument` or `pointer`, or an `unknown` with its reason."""
        return self._term(op, (), info, (low, max(low, high)))

    def unknown(self, reason: Unknown, limits: Range) -> Term:
        return self.leaf("unknown", (reason, len(self._made)), *limits)

    def make(self, op: str, *args: Term | int, info: Any = None) -> Term:
        terms = tuple(self.constant(each) if isinstance(each, int) else each for each in args)
        values = [each.info if each.op == "constant" else None for each in terms]
        if op == "select" and values[0] is not None:
            return terms[1 if values[0] else 2]
        if op in OPERATIONS and None not in values and (folded := OPERATIONS[op](*values)) is not None:
            return self.constant(folded)
        if (op in ("add", "sub") and values[1] == 0) or (op == "mul" and values[1] == 1):
            return terms[0]
        return self._term(op, terms, info)

    def fit(self, term: Term, site: Site) -> Term:
        """No term is needed where the bounds show that nothing can wrap; but they say nothing once an operand has."""
        low, high = site.limits
        safe = term.plain is term and low <= term.low <= term.high <= high
        return term if site.bits >= 64 or safe else self.make("fit", term, info=site)

    def both(self, *conditions: Term) -> Term:
        result = self.true
        for each in conditions:
            result = each if result is self.true else result if each is self.true else self.make("and", result, each)
        return result

    def negation(self, condition: Term) -> Term:
        return self.make("xor", condition, 1)


def cone(roots: Iterable[Term]) -> list[Term]:
    """All that the roots depend on, arguments first."""
    seen, waiting = set(roots), list(roots)
    while waiting:
        for argument in waiting.pop().args:
            if argument not in seen:
                seen.add(argument)
                waiting.append(argument)
    return sorted(seen, key=lambda term: term.order)


def evaluate(terms: list[Term], point: Mapping[Term, int], wrapping: Collection[Term] = ()) -> dict[Term, int | None]:
    """`terms` is a cone. What depends on an unknown is None, unless a known operand decides it."""
    values: dict[Term, Any] = {}
    for term in terms:
        op, given = term.op, [values[each] for each in term.args]
        if not given:
            values[term] = point.get(term, term.low) if op != "unknown" else term.value
        elif op == "select":
            values[term] = None if given[0] is None else given[1 if given[0] else 2]
        elif None in given:
            values[term] = 0 if op in ("and", "mul") and 0 in given else None
        elif op in OPERATIONS:
            values[term] = OPERATIONS[op](*given)
        elif op == "table":
            values[term] = term.info.at(given[0])
        else:
            values[term] = term.info.wrap(given[0]) if term in wrapping else given[0]
    return values


def bounds_given(condition: Term, term: Term) -> Range | None:
    """Exact bounds on `term` where `condition` holds, from its comparisons; None if it cannot hold."""
    floors: dict[Term, list[tuple[Term, int]]] = {}
    ceilings: dict[Term, list[tuple[Term, int]]] = {}
    waiting = [condition.plain]
    while waiting:
        part = waiting.pop()
        negated = part.op == "xor" and part.args[1].value == 1 and part.args[0].op == "lt"
        if part.op == "and":
            waiting += part.args
        elif part.op == "lt" or negated:
            small, large = part.args[0].args[::-1] if negated else part.args
            ceilings.setdefault(small, []).append((large, int(not negated)))
            floors.setdefault(large, []).append((small, int(not negated)))
    known: dict[Term, Range] = {}
    for each in cone([term.plain]):
        low, high = (
            bounds(each.op, each.info, [known[part] for part in each.args]) if each.args else (each.low, each.high)
        )
        low = max([low, *(other.low + gap for other, gap in floors.get(each, ()))])
        high = min([high, *(other.high - gap for other, gap in ceilings.get(each, ()))])
        if low > high:  # Unless it is the side of a select that is not taken, which this cannot tell.
            low, high = each.low, each.high
        known[each] = low, high
    return None if condition.high == 0 else known[term.plain]


def known_factor(term: Term) -> int:
    """A power of two that always divides it."""
    found: dict[Term, int] = {}
    for each in cone([term.plain]):
        given = [found[part] for part in each.args]
        if each.value is not None:
            found[each] = each.value & -each.value or HUGE
        elif each.op == "mul":
            found[each] = min(given[0] * given[1], HUGE)
        else:
            found[each] = min(given[-2:]) if each.op in ("add", "sub", "min", "max", "select", "rem") else 1
    return found[term.plain]
