"""The values that a loop carries, at any trip, without walking the loop.

The first of these that applies gives a value at trip t:

1. Each trip adds the same amount, as to a counter or a pointer: start + t * step.
2. The loop is short, and is being unrolled: each trip's value in turn.
3. It does not depend on itself: what trip t - 1 made.
4. A `Summary` that holds on entry, and that one trip is shown to keep. By induction it holds at every trip.

None of them asks whether trip t is reached; `loops.py` does.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

from passlab.checks.dataflow import carried, integer_bits
from passlab.checks.operations import UNBOUNDED, Site, bounds
from passlab.checks.symbolic import Frame, Index, Summary, Symbolic
from passlab.checks.terms import Term, cone
from passlab.ir.tree import Op, Value
from passlab.ir.types import is_float, shaped, tile_of
from passlab.model.questions import Untracked

MOST_UNROLLED = 128  # Trips.
_ROUNDS_BEFORE_WIDENING = 3
_Part = tuple[Value, Index]  # A value at any element; or one part of a block pointer.


@dataclass(frozen=True)
class _Step:
    """What one trip adds to a value, and the op that does it."""

    amount: Term
    site: Site | None = None


@dataclass(frozen=True)
class _Invariant:
    values: Summary
    steps: Summary | None  # Where each trip adds something.
    site: Site | None = None


class Carried:
    """Values are asked for up to trip `most`. `counter` gives a `for` loop's own counter at a trip."""

    def __init__(
        self, flow: Symbolic, op: Op, outer: Frame, most: int, counter: Callable[[Term], Term] | None = None
    ) -> None:
        self.flow, self.terms, self.op, self.outer = flow, flow.terms, op, outer
        self.most, self._counter = most, counter
        self.unrolled = flow.unrolls and most <= MOST_UNROLLED
        self._ends = {value: (first, following) for value, first, following in carried(op)}
        self._born = len(self.terms)
        self._frames: dict[Term, Frame] = {}
        self._any_trip = self.terms.unknown(Untracked.LOOP_CARRIED, (0, max(most - 1, 0)))
        self._probe = self._frame(self._any_trip, lambda value, _: flow.untold(value, Untracked.LOOP_CARRIED))
        self._fixed_steps: dict[_Part, _Step | None] = {}
        self._invariants: dict[_Part, _Invariant] = {}
        self._looking_back: set[Value] = set()

    def at(self, trip: Term) -> Frame:
        if trip not in self._frames:
            self._frames[trip] = self._frame(trip, functools.partial(self._value, trip))
        return self._frames[trip]

    def varies(self, term: Term) -> bool:
        """Whether a term may stand for another value at each trip. It errs towards yes."""
        return term.op in ("unknown", "blur") and term.order >= self._born

    def _frame(self, trip: Term, source: Callable[[Value, Index], Term]) -> Frame:
        frame = Frame(self.outer, self.op, self.outer.callers)
        frame.given.update({value: functools.partial(source, value) for value in self._ends})
        if counter := self._counter:
            frame.given[self.op.body.arguments[0]] = lambda _: counter(trip)
        return frame

    def _start(self, value: Value, index: Index) -> Term:
        return self._fitted(value, self.flow.pull(self._ends[value][0], index, self.outer))

    def _next(self, value: Value, index: Index, frame: Frame) -> Term:
        return self._fitted(value, self.flow.pull(self._ends[value][1], index, frame))

    def _fitted(self, value: Value, term: Term, site: Site | None = None) -> Term:
        if not (bits := integer_bits(value)):
            return term
        unsigned = self.flow.dataflow.is_unsigned(value)
        if site is None:
            return self.flow.fit(term, self.op, self.outer, bits, unsigned)
        return self.terms.fit(term, dataclasses.replace(site, bits=bits, unsigned=unsigned, repeated=True))

    def _value(self, trip: Term, value: Value, index: Index) -> Term:
        start, make = self._start(value, index), self.terms.make
        if trip.either == (0, 0):
            return start
        if (closed := self._closed_form(trip, value, index)) is not None:
            return closed
        if self.unrolled:
            return self._unrolled(trip, value, index)
        if self._needs_no_history(value, index):
            self._looking_back.add(value)
            try:
                later = self._next(value, index, self.at(make("max", make("sub", trip, 1), 0)))
            finally:
                self._looking_back.remove(value)
        else:
            later = self._summarised(trip, value, index)
        return make("select", make("eq", trip, 0), start, later)

    def _closed_form(self, trip: Term, value: Value, index: Index) -> Term | None:
        if (value, index) not in self._fixed_steps:
            step = self._step(value, index, self._probe)
            fixed = step is not None and not self._varying_in(step.amount, index)
            self._fixed_steps[value, index] = step if fixed else None
        if (step := self._fixed_steps[value, index]) is None:
            return None
        total = self.terms.make("add", self._start(value, index), self.terms.make("mul", trip, step.amount))
        return self._start(value, index) if step.amount is self.terms.false else self._fitted(value, total, step.site)

    def _varying_in(self, term: Term, index: Index) -> set[Term]:
        terms = cone([term])
        self.terms.budget.spend(len(terms) // 4)
        return set(filter(self.varies, terms)).difference(cone(each for each in index if isinstance(each, Term)))

    def _step(self, value: Value, index: Index, frame: Frame) -> _Step | None:
        """The d in next = value + d. A fit on the way changes nothing modulo the value's own width."""
        bits, make = integer_bits(value), self.terms.make
        if bits == 1 or is_float(shaped(value.type).element):
            return None
        old, new = self.flow.pull(value, index, frame), self._next(value, index, frame)
        steps, terms = {old: _Step(self.terms.false)}, cone([new])
        self.terms.budget.spend(len(terms) // 4)
        for term in terms:
            given = [steps.get(each) for each in term.args]
            if term is old or not any(given):
                continue
            match term.op, given:
                case "fit", [_Step() as step] if bits and term.info.bits >= bits:
                    steps[term] = _Step(step.amount, term.info)
                case (("add" | "sub"), [_Step() as step, _]):
                    steps[term] = _Step(make(term.op, step.amount, term.args[1]), step.site)
                case "add", [None, _Step() as step]:
                    steps[term] = _Step(make("add", step.amount, term.args[0]), step.site)
                case "select", [_, _Step() as a, _Step() as b]:
                    steps[term] = _Step(make("select", term.args[0], a.amount, b.amount), a.site or b.site)
        return steps.get(new)

    def _unrolled(self, trip: Term, value: Value, index: Index) -> Term:
        if trip.op == "constant" and 0 < trip.info <= self.most:
            return self._next(value, index, self.at(self.terms.constant(trip.info - 1)))
        last = min(trip.either[1], self.most)
        values = [self.flow.pull(value, index, self.at(self.terms.constant(each))) for each in range(last + 1)]
        return self.flow.pick(trip, values)

    def _needs_no_history(self, value: Value, index: Index) -> bool:
        if value in self._looking_back:
            return False
        old, varying = (
            self.flow.pull(value, index, self._probe),
            self._varying_in(self._next(value, index, self._probe), index),
        )
        return old not in varying and all(each.info.reason is Untracked.LOOP_CARRIED for each in varying)

    def _part(self, value: Value, index: Index) -> _Part:
        return value, index if tile_of(value.type) else self.flow.any_index(value)

    def _summarised(self, trip: Term, value: Value, index: Index) -> Term:
        part = self._part(value, index)
        if part not in self._invariants:
            self._invariants.update(self._settle(part))
        invariant = self._invariants[part]
        if invariant.steps is None:
            values = Summary(invariant.values.limits, invariant.values.wraps or trip.wraps)
            return self.flow.summarised(value, Untracked.LOOP_IRREGULAR, values)
        steps = Summary(invariant.steps.limits, invariant.steps.wraps or trip.wraps)
        return self._after_steps(value, index, steps, min(trip.high, self.most), invariant.site)

    def _after_steps(self, value: Value, index: Index, steps: Summary, count: int, site: Site | None) -> Term:
        reason = Untracked.LOOP_VARYING_STEPS
        added = self.terms.unknown(reason, bounds("mul", None, [steps.limits, (0, count)]))
        added = self.terms.blur(added, reason, UNBOUNDED) if steps.wraps else added
        return self._fitted(value, self.terms.make("add", self._start(value, index), added), site)

    def _settle(self, wanted: _Part) -> dict[_Part, _Invariant]:
        """Grows what is assumed of this part, and of those that it needs, until a trip keeps all of it."""
        assumed = {wanted: Summary.of(self._start(*wanted))}

        def assume(value: Value, index: Index) -> Term:
            part = self._part(value, index)
            if part not in assumed and (closed := self._closed_form(self._any_trip, value, index)) is not None:
                return closed
            summary = assumed.setdefault(part, Summary.of(self._start(*part)))
            return self.flow.summarised(value, Untracked.LOOP_IRREGULAR, summary)

        for number in itertools.count(1):
            frame, found = self._frame(self._any_trip, assume), {}
            while pending := [part for part in assumed if part not in found]:
                found[pending[0]] = self._after_a_trip(pending[0], frame)
            grown = {part: assumed[part] | each.values for part, each in found.items()}
            if grown == assumed:
                break
            for part, summary in grown.items():
                widens = number >= _ROUNDS_BEFORE_WIDENING
                assumed[part] = self._widened(part[0], assumed[part], summary) if widens else summary
        return found

    def _after_a_trip(self, part: _Part, frame: Frame) -> _Invariant:
        if (step := self._step(*part, frame)) is None:
            return _Invariant(Summary.of(self._start(*part), self._next(*part, frame)), None)
        steps = Summary.of(step.amount)
        return _Invariant(Summary.of(self._after_steps(*part, steps, self.most, step.site)), steps, step.site)

    def _widened(self, value: Value, old: Summary, new: Summary) -> Summary:
        """A bound that still moves goes to the end of the type; and once that is passed, away."""
        lowest, highest = self.flow.anything(value).limits if new.wraps else self.flow.limits(value)
        low = min(lowest, new.limits[0]) if new.limits[0] < old.limits[0] else old.limits[0]
        high = max(highest, new.limits[1]) if new.limits[1] > old.limits[1] else old.limits[1]
        return Summary((low, high), new.wraps)
