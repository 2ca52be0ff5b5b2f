"""Which trips of a loop run, in each meaning. A loop is its body at a variable trip."""

from __future__ import annotations

import abc
import functools

from passlab.checks.carried import MOST_UNROLLED, Carried
from passlab.checks.dataflow import integer_bits
from passlab.checks.operations import Site, contains
from passlab.checks.symbolic import Element, Frame, Handler, Symbolic
from passlab.checks.terms import Term, bounds_at, comparison, cone, conjuncts
from passlab.ir.tree import Block, Op
from passlab.model.questions import Untracked

_FOREVER = 1 << 63  # Trips. No GPU gets that far.
_TRIPS_TRIED = 32  # When a loop is unrolled whose bounds do not show it to be short.


class Loop(abc.ABC):
    carried: Carried
    trip: Term  # The variable.
    count: Term  # How many times the body runs, unless the loop escapes.
    escapes: Term  # True, in either meaning, where the loop may run trips that `trip` does not range over.

    def __init__(self, flow: Symbolic, op: Op, outer: Frame) -> None:
        self.flow, self.terms, self.op, self.outer = flow, flow.terms, op, outer

    @abc.abstractmethod
    def enters(self, block: Block) -> Term:
        """Whether a block of the loop runs at `trip`."""

    def _variable(self, last: int) -> Term:
        return self.terms.leaf("variable", ("trip", self.op, self.outer), 0, last)


class _For(Loop):
    def __init__(self, flow: Symbolic, op: Op, outer: Frame) -> None:
        super().__init__(flow, op, outer)
        terms, make = self.terms, self.terms.make
        self.site = Site(op, integer_bits(op.operands[0]) or 64, op.has("unsignedCmp"), outer.callers)
        self.start, self.end, step = (terms.fit(flow.pull(each, (), outer), self.site) for each in op.operands[:3])
        self.step, stalls = step, terms.false
        if step.either[0] <= 0:
            self.step = make("max", step, 1)
            stalls = terms.both(make("lt", step, 1), make("lt", self.start, self.end))
        distance = make("add", make("sub", self.end, self.start), make("sub", self.step, 1))
        self.count = make("max", make("div", distance, self.step), 0)
        self.overruns = self._overruns()
        self.escapes = terms.any_of(stalls, self.overruns)
        most = min(self.count.either[1], _FOREVER)
        if flow.unrolls and most > MOST_UNROLLED and self.count.either[0] <= _TRIPS_TRIED:
            self.escapes, most = terms.any_of(self.escapes, make("lt", _TRIPS_TRIED, self.count)), _TRIPS_TRIED
        self.trip = self._variable(most - 1 if self.overruns is terms.false else most)
        self.carried = Carried(flow, op, outer, most, self._counter)

    def _unwrapped(self, trip: Term) -> Term:
        return self.terms.make("add", self.terms.make("mul", trip, self.step), self.start)

    def _overruns(self) -> Term:
        """The last step wraps the counter to below the end, so that the machine goes on."""
        terms, after = self.terms, self._unwrapped(self.count)
        if min(self.end.machine[1] - 1 + self.step.machine[1], after.machine[1]) <= self.site.limits[1]:
            return terms.false
        return terms.both(
            terms.make("lt", self.start, self.end), terms.make("lt", terms.fit(after, self.site), self.end)
        )

    def _counter(self, trip: Term) -> Term:
        counter = self._unwrapped(trip)
        if self.overruns is self.terms.false and not contains(self.site.limits, counter.machine):
            return self.terms.make("min", counter, self.end)  # The same at every trip that runs, but it fits.
        return self.terms.fit(counter, self.site)

    def enters(self, block: Block) -> Term:
        terms = self.terms
        planned = terms.make("lt", self._unwrapped(self.trip), self.end)
        if self.overruns is terms.false:
            return planned
        return terms.any_of(planned, terms.both(self.overruns, terms.make("eq", self.trip, self.count)))


class _While(Loop):
    """Trip t is reached if the condition held at all trips before it.

    A *steady* condition is a conjunction of comparisons that are linear in the trip. If it holds at two trips, it holds
    between them. Of any other, only a short loop is followed exactly.
    """

    def __init__(self, flow: Symbolic, op: Op, outer: Frame) -> None:
        super().__init__(flow, op, outer)
        self._cover(_FOREVER)
        most = self._most_trips()
        is_cut = flow.unrolls and most > MOST_UNROLLED and (self.slopes is None or most == _FOREVER)
        if is_cut or most < _FOREVER:
            self._cover(_TRIPS_TRIED if is_cut else most)
        self.is_cut = is_cut

    def _cover(self, most: int) -> None:
        self.most, self.trip = most, self._variable(most)
        self.carried = Carried(self.flow, self.op, self.outer, most)
        self.slopes = self._slopes()

    def _test(self, trip: Term | int) -> Term:
        trip = self.terms.constant(trip) if isinstance(trip, int) else trip
        return self.flow.pull(self.op.body.ops[-1].operands[0], (), self.carried.at(trip))

    def _most_trips(self) -> int:
        """A trip at which the bounds show that the exact condition is false."""
        terms = cone([self._test(self.trip).plain])

        def has_ended(trip: int) -> bool:
            self.terms.budget.spend(len(terms))
            return bounds_at(terms, self.trip, trip)[1] == 0

        low, high = -1, 0
        while not has_ended(high):
            if high == _FOREVER:
                return high
            low, high = high, max(2 * high, 1)
        while (middle := (low + high) // 2) > low:
            low, high = (low, middle) if has_ended(middle) else (middle, high)
        return high

    def _slopes(self) -> dict[Term, Term] | None:
        """How much a trip adds to each exact term of a steady condition that moves. None if it is not steady."""
        make, zero, test = self.terms.make, self.terms.false, self._test(self.trip)
        if any(map(self.carried.varies, cone([test]))):
            return None
        slopes = {self.trip: self.terms.constant(1)}
        sides: list[Term] = []
        for part in conjuncts(test.plain):
            if compared := comparison(part):
                sides += compared[:2]
            elif self.trip in cone([part]):
                return None
        for term in cone(sides):
            moving = [each in slopes for each in term.args]
            if not any(moving):
                continue
            if term.op in ("add", "sub"):
                slopes[term] = make(term.op, *(slopes.get(each, zero) for each in term.args))
            elif term.op == "mul" and not all(moving):
                slopes[term] = make("mul", *(slopes.get(each, each) for each in term.args))
            else:
                return None
        return slopes

    def _reaches(self, trip: Term) -> Term:
        terms = self.terms
        if self.carried.unrolled and (self.slopes is None or self._test(self.trip).wraps):
            return self.flow.pick(trip, self._reached_in_turn)
        first, last = self._test(0), self._test(terms.make("max", terms.make("sub", trip, 1), 0))
        between = terms.true if self.slopes is not None else terms.unknown(Untracked.WHILE_CONDITION, (0, 1))
        if self._test(self.trip).wraps:
            # The machine's condition is linear too, if nothing that moves has wrapped at either end.
            moving = set(cone([first])).symmetric_difference(cone([last]))
            fits = sorted((each for each in moving if each.op == "fit"), key=lambda each: each.order)
            calm = terms.both(*(terms.make("eq", each, each.args[0]) for each in fits))
            blurred = terms.blur(between, Untracked.WHILE_CONDITION, (0, 1))
            between = blurred if self.slopes is None else terms.make("select", calm, between, blurred)
        return terms.any_of(terms.make("eq", trip, 0), terms.both(first, last, between))

    @functools.cached_property
    def _reached_in_turn(self) -> list[Term]:
        reached = [self.terms.true]
        for trip in range(self.most):
            goes_on = self.terms.both(reached[-1], self._test(trip))
            reached.append(goes_on)
            if goes_on.either == (0, 0):
                break
        return reached

    def enters(self, block: Block) -> Term:
        reached = self._reaches(self.trip)
        return reached if block is self.op.body else self.terms.both(reached, self._test(self.trip))

    @functools.cached_property
    def escapes(self) -> Term:  # type: ignore[override]
        if self.most == _FOREVER or not (self.is_cut or self._test(self.trip).wraps):
            return self.terms.false
        return self.terms.both(self._reaches(self.terms.constant(self.most)), self._test(self.most))

    @functools.cached_property
    def count(self) -> Term:  # type: ignore[override]
        terms, reason = self.terms, Untracked.WHILE_CONDITION
        wraps, count = self._test(self.trip).wraps, self._steady_count()
        if self.carried.unrolled and (count is None or wraps):
            return functools.reduce(functools.partial(terms.make, "add"), self._reached_in_turn[1:], terms.false)
        if count is None:
            count = terms.unknown(reason, (0, self.most))
        return terms.blur(count, reason, (0, self.most)) if wraps else count

    def _steady_count(self) -> Term | None:
        """The exact count, where each comparison's sides close in on each other."""
        if self.slopes is None or self.is_cut:
            return None
        make, zero, count = self.terms.make, self.terms.false, self.terms.constant(self.most)
        for part in conjuncts(self._test(self.trip).plain):
            if (compared := comparison(part)) is None or self.trip not in cone([part]):
                count = make("select", part, count, 0)
                continue
            small, large, gap = compared
            closing = make("sub", self.slopes.get(small, zero), self.slopes.get(large, zero))
            if closing.low <= 0:
                return None
            room = self._at_first_trip(make("sub", make("sub", large, small), gap))
            count = make("min", count, make("max", make("add", make("floor", room, closing), 1), 0))
        return count

    def _at_first_trip(self, term: Term) -> Term:
        found = {self.trip: self.terms.false}
        for each in cone([term]):
            if any(part in found for part in each.args):
                found[each] = self.terms.make(each.op, *(found.get(part, part) for part in each.args))
        return found.get(term, term)


def loop_of(flow: Symbolic, op: Op, frame: Frame) -> Loop:
    if op not in frame.inner:
        frame.inner[op] = (_For if op.name == "scf.for" else _While)(flow, op, frame)
    return frame.inner[op]


def _result(at: Element) -> Term:
    loop, body = loop_of(at.flow, at.op, at.frame), at.op.body
    passed = body.arguments if at.op.name == "scf.for" else body.ops[-1].operands
    term = at.flow.pull(passed[1 + at.position], at.index, loop.carried.at(loop.count))
    term = at.flow.chosen_by([loop.count], term, at.value)
    return at.terms.make("select", loop.escapes, at.flow.untold(at.value, Untracked.LOOP_END), term)


HANDLERS: dict[str, Handler] = {"scf.for": _result, "scf.while": _result}
