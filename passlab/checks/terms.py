"""Integer expressions over a launch's program ids, loop trips and tensor indices.

One graph holds two meanings. The *exact* one is what the kernel would compute with unbounded integers, and the
*machine* one is what a GPU computes. They part only at two kinds of term, which both pass their exact value through:

- at a `fit` the machine cuts its value to a type;
- at a `blur` the machine may have any value, since a wrap may lie upstream where the analysis cannot follow it.

So a term with neither below it is the same in both, and that is the whole proof for most accesses. An `unknown` is
such a term: nothing is known of it but its bounds, and that wrapping has not changed it.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from passlab.checks.budget import Budget
from passlab.checks.operations import INFINITY, OPERATIONS, Range, Site, bounds, contains, hull
from passlab.model.questions import Unknown

_TRANSPARENT = ("fit", "blur", "offset")  # An `offset` only marks what goes into a block pointer or descriptor.


@dataclass(eq=False, slots=True)
class Term:
    op: str
    args: tuple[Term, ...]
    info: Any  # A constant's value, a variable's name, a `Site`, a `Table`, or a `Gap`.
    low: int  # Bounds on the exact meaning,
    high: int
    machine: Range  # and on the machine's.
    wraps: bool  # The two may differ.
    order: int  # Later than that of all its arguments.
    plain: Term = field(init=False, repr=False)  # The exact meaning alone; equal expressions share it.

    @property
    def exact(self) -> Range:
        return self.low, self.high

    @property
    def either(self) -> Range:
        return hull(self.exact, self.machine)

    @property
    def value(self) -> int | None:
        return self.low if self.low == self.high else None


@dataclass(frozen=True)
class Gap:
    """Why an `unknown` or a `blur` is there. No two are the same value."""

    reason: Unknown
    serial: int
    limits: Range


class Terms:
    """Makes terms, each only once. At the sites in `meant`, the exact meaning wraps as the machine's does."""

    def __init__(self, budget: Budget | None = None, meant: Collection[Site] = ()) -> None:
        self.budget, self._meant = budget or Budget(), meant
        self._made: dict[tuple[Any, ...], Term] = {}
        self._serials = itertools.count()
        self.true, self.false = self.constant(1), self.constant(0)

    def __len__(self) -> int:
        return len(self._made)

    def _term(self, op: str, args: tuple[Term, ...], info: Any, limits: Range | None = None) -> Term:
        key = (op, args, info, limits)
        if (term := self._made.get(key)) is not None:
            return term
        self.budget.spend()
        plain = tuple(each.plain for each in args)
        twin = plain[0] if op in _TRANSPARENT else self._term(op, plain, info) if plain != args else None
        exact = limits or (twin.exact if twin is not None else bounds(op, info, [each.exact for each in args]))
        wraps = op in ("fit", "blur") or any(each.wraps for each in args)
        if op == "blur":
            machine = info.limits
        elif wraps:
            machine = bounds("wrap" if op == "fit" else op, info, [each.machine for each in args])
        else:
            machine = exact
        term = self._made[key] = Term(op, args, info, *exact, machine, wraps, len(self._made))
        term.plain = term if twin is None else twin
        return term

    def constant(self, value: int) -> Term:
        return self._term("constant", (), value, (value, value))

    def leaf(self, op: str, info: Any, low: int, high: int) -> Term:
        """A `variable` to search over, or a kernel's `argument` or `pointer`."""
        return self._term(op, (), info, (low, max(low, high)))

    def unknown(self, reason: Unknown, limits: Range) -> Term:
        return self.leaf("unknown", Gap(reason, next(self._serials), limits), *limits)

    def blur(self, term: Term, reason: Unknown, limits: Range) -> Term:
        return self._term("blur", (term,), Gap(reason, next(self._serials), limits))

    def make(self, op: str, *args: Term | int, info: Any = None) -> Term:
        terms = tuple(self.constant(each) if isinstance(each, int) else each for each in args)
        values = [each.info if each.op == "constant" else None for each in terms]
        if op == "select" and (terms[1] is terms[2] or terms[0].either in ((0, 0), (1, 1))):
            return terms[1 if terms[0].low else 2]
        if op in OPERATIONS and None not in values and (folded := OPERATIONS[op](*values)) is not None:
            return self.constant(folded)
        if (op in ("add", "sub") and values[1] == 0) or (op == "mul" and values[1] == 1):
            return terms[0]
        if op == "eq" and terms[0] is terms[1]:
            return self.true
        return self._term(op, terms, info)

    def fit(self, term: Term, site: Site) -> Term:
        """No term is needed where the bounds show that the machine's value always fits."""
        if contains(site.limits, term.machine):
            return term
        return self._term("wrap" if site in self._meant else "fit", (term,), site)

    def both(self, *conditions: Term) -> Term:
        result = self.true
        for each in conditions:
            result = each if result is self.true else result if each is self.true else self.make("and", result, each)
        return result

    def any_of(self, *conditions: Term) -> Term:
        result = self.false
        for each in conditions:
            result = each if result is self.false else result if each is self.false else self.make("or", result, each)
        return result

    def negation(self, condition: Term) -> Term:
        return self.make("xor", condition, 1)

    def differ(self, a: Term, b: Term | int) -> Term:
        return self.negation(self.make("eq", a, b))

    def on_machine(self, terms: list[Term], wrapping: Collection[Term] | None = None) -> dict[Term, Term]:
        """The machine meaning of each term of a cone, as a plain term. Only the fits and blurs in `wrapping` act."""
        self.budget.spend(len(terms) // 4)
        found: dict[Term, Term] = {}
        for term in terms:
            if not term.wraps:
                found[term] = term.plain
                continue
            given = tuple(found[each] for each in term.args)
            acts = wrapping is None or term in wrapping
            if term.op == "fit" and acts:
                found[term] = self._term("wrap", given, term.info)
            elif term.op == "blur" and acts:
                found[term] = self.leaf("unknown", term.info, *term.info.limits)
            else:
                found[term] = given[0] if term.op in _TRANSPARENT else self._term(term.op, given, term.info)
        return found


def cone(roots: Iterable[Term]) -> list[Term]:
    """All that the roots depend on, arguments first."""
    seen = set(roots)
    waiting = list(seen)
    while waiting:
        for argument in waiting.pop().args:
            if argument not in seen:
                seen.add(argument)
                waiting.append(argument)
    return sorted(seen, key=lambda term: term.order)


def apply(term: Term, *given: Any) -> int | None:
    """The exact value of a term from those of its arguments. None is unknown, unless a known operand decides."""
    op = term.op
    if op == "select":
        if given[0] is None:
            return given[1] if given[1] == given[2] else None
        return given[1 if given[0] else 2]
    if None in given:
        if op in ("and", "mul") and 0 in given:
            return 0
        return 1 if op == "or" and 1 in given and contains((0, 1), term.exact) else term.value
    if op in OPERATIONS:
        return OPERATIONS[op](*given)
    return term.info.at(given[0]) if op == "table" else term.info.wrap(given[0]) if op == "wrap" else given[0]


def evaluate(terms: list[Term], point: Mapping[Term, int]) -> dict[Term, int | None]:
    """`terms` is a cone. A variable that the point leaves out is at its lowest."""
    values: dict[Term, int | None] = {}
    for term in terms:
        if term.args:
            values[term] = apply(term, *[values[each] for each in term.args])
        else:
            values[term] = term.value if term.op == "unknown" else point.get(term, term.low)
    return values


def bounds_at(terms: list[Term], pinned: Term, value: int) -> Range:
    """Exact bounds on the last term of a cone, where one variable has a given value."""
    known: dict[Term, Range] = {pinned: (value, value)}
    for each in terms:
        if each is not pinned:
            known[each] = bounds(each.op, each.info, [known[part] for part in each.args]) if each.args else each.exact
    return known[terms[-1]]


def bounds_given(condition: Term, term: Term) -> Range | None:
    """Exact bounds on `term` where `condition` holds, from its comparisons; None if it cannot hold."""
    floors: dict[Term, list[tuple[Term, int]]] = {}
    ceilings: dict[Term, list[tuple[Term, int]]] = {}
    for small, large, gap in filter(None, map(comparison, conjuncts(condition.plain))):
        ceilings.setdefault(small, []).append((large, gap))
        floors.setdefault(large, []).append((small, gap))
    known: dict[Term, Range] = {}
    for each in cone([term.plain]):
        low, high = bounds(each.op, each.info, [known[part] for part in each.args]) if each.args else each.exact
        low = max([low, *(other.low + gap for other, gap in floors.get(each, ()) if other.low > -INFINITY)])
        high = min([high, *(other.high - gap for other, gap in ceilings.get(each, ()) if other.high < INFINITY)])
        known[each] = (low, high) if low <= high else each.exact  # It may be the side of a select that is not taken.
    return None if condition.high == 0 else known[term.plain]


def conjuncts(condition: Term) -> list[Term]:
    """The conditions that must all hold for this one to."""
    parts: list[Term] = []
    seen, waiting = {condition}, [condition]
    while waiting:
        part = waiting.pop()
        if part.op == "and" and all(contains((0, 1), each.either) for each in part.args):
            waiting += [each for each in part.args if each not in seen]
            seen.update(part.args)
        else:
            parts.append(part)
    return parts


def comparison(condition: Term) -> tuple[Term, Term, int] | None:
    """The (a, b, gap) for which the condition says a + gap <= b, if it is of that form."""
    if condition.op == "lt":
        return condition.args[0], condition.args[1], 1
    if condition.op == "xor" and condition.args[0].op == "lt" and condition.args[1].either == (1, 1):
        large, small = condition.args[0].args
        return small, large, 0
    return None


def known_factor(term: Term) -> int:
    """A power of two that always divides its exact value."""
    found: dict[Term, int] = {}
    for each in cone([term.plain]):
        given = [found[part] for part in each.args]
        if each.value is not None:
            found[each] = each.value & -each.value or INFINITY
        elif each.op == "mul":
            found[each] = min(given[0] * given[1], INFINITY)
        else:
            found[each] = min(given[-2:]) if each.op in ("add", "sub", "min", "max", "select", "rem") else 1
    return found[term.plain]
