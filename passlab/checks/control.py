"""Follows loops, branches and calls without walking them.

A loop is its body at a variable trip. A value that the loop carries is given in closed form where each trip adds the
same amount, which covers counters, advancing pointers and block pointers; other growth is only bounded.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from passlab.checks.symbolic import Frame, Index, Symbolic, limits_of
from passlab.checks.terms import Table, Term, cone
from passlab.ir.tree import Block, Op, Value, functions
from passlab.model.questions import Unknown, Untracked

_MOST_TRIPS = 1 << 32  # Of a `while` loop.
_LOOPS = ("scf.for", "scf.while")


@dataclass(frozen=True)
class Place:
    """An op, with when it is reached. `within` is true of the trips that the exact program can get to."""

    op: Op
    frame: Frame
    reached: Term
    within: Term
    callers: tuple[Op, ...]


@dataclass
class _Loop:
    trip: Term
    frames: dict[Term, Frame] = field(default_factory=dict)
    stand_ins: dict[Term, tuple[Value, Index]] = field(default_factory=dict)
    probe: Frame | None = None
    solving: set[tuple[Value, Index]] = field(default_factory=set)


class Control(Symbolic):
    def __init__(self, module: Op, grid: tuple[int, ...], contents: Callable[[str], Table | Unknown]) -> None:
        super().__init__(grid, contents)
        self.functions = {function.get("sym_name").strip('"'): function for function in functions(module)}
        self.parent: dict[Block, Op] = {}
        for function in self.functions.values():
            self._index(function, function)

    def _index(self, op: Op, home: Op) -> None:
        for block in op.blocks:
            self.parent[block] = op
            self.home.update(dict.fromkeys(block.arguments, home))
            for inner in block.ops:
                self.home.update(dict.fromkeys(inner.results, home))
                if inner.regions:
                    self._index(inner, inner if inner.name in _LOOPS else home)

    def places(self, function: Op, frame: Frame) -> Iterator[Place]:
        return self._in_function(Place(function, frame, self.terms.true, self.terms.true, ()))

    def _in_function(self, at: Place) -> Iterator[Place]:
        for block in at.op.regions[0]:
            yield from self._in_block(block, at, at.frame, self.entered(block, at.frame))

    def _in_block(
        self, block: Block, at: Place, frame: Frame, condition: Term, within: Term | None = None
    ) -> Iterator[Place]:
        both = self.terms.both
        reached, within = both(at.reached, condition), both(at.within, within or self.terms.true)
        for op in block.ops if reached is not self.terms.false else ():
            here = Place(op, frame, reached, within, at.callers)
            yield here
            if op.name == "tt.call":
                inner = self.called(op, frame)
                yield from self._in_function(Place(inner.owner, inner, reached, within, (op, *at.callers)))
            elif op.name == "scf.if":
                test = self.pull(op.operands[0], (), frame)
                for region, side in zip(op.regions, (test, self.terms.negation(test))):
                    for body in region:
                        yield from self._in_block(body, here, frame, side)
            elif op.name in _LOOPS:
                yield from self._in_loop(here)

    def _in_loop(self, at: Place) -> Iterator[Place]:
        op, terms = at.op, self.terms
        trip = self.loop(op, at.frame).trip
        inner = self.at_trip(op, at.frame, trip)
        if op.name == "scf.for":
            counter, end = self.pull(op.body.arguments[0], (), inner), self.pull(op.operands[1], (), at.frame)
            yield from self._in_block(op.body, at, inner, terms.make("lt", counter, end))
            return
        first, before, now = (
            self.pull(op.body.ops[-1].operands[0], (), self.at_trip(op, at.frame, each))
            for each in (terms.false, terms.make("sub", trip, 1), trip)
        )
        # A condition that holds at both ends held all the way only if it moves steadily.
        steady = terms.true if _moves_steadily(now, trip) else terms.unknown(Untracked.WHILE_CONDITION, (0, 1))
        within = terms.make("or", terms.make("eq", trip, 0), terms.both(first, before, steady)).plain
        yield from self._in_block(op.body, at, inner, terms.true, within)
        yield from self._in_block(op.regions[1][0], at, inner, now, within)

    def entered(self, block: Block, frame: Frame) -> Term:
        """Early returns make a function of several blocks, with no cycles."""
        if block is self.parent[block].body:
            return self.terms.true
        result = self.terms.false
        for condition, _ in self.edges_into(block, frame):
            result = condition if result is self.terms.false else self.terms.make("or", result, condition)
        return result

    def edges_into(self, block: Block, frame: Frame) -> list[tuple[Term, list[Value]]]:
        if block not in frame.inner:
            edges = []
            for source in self.parent[block].regions[0]:
                jump = source.ops[-1]
                for side in (side for side, target in enumerate(jump.successors) if target is block):
                    condition, passed = self.entered(source, frame), jump.operands
                    if jump.name == "cf.cond_br":
                        test = self.pull(jump.operands[0], (), frame)
                        condition = self.terms.both(condition, self.terms.negation(test) if side else test)
                        passed = jump.segments()[1 + side]
                    edges.append((condition, passed))
            frame.inner[block] = edges
        return frame.inner[block]

    def choice(self, options: list[tuple[Term, Value]], index: Index, frame: Frame, like: Value) -> Term:
        possible = [(condition, value) for condition, value in options if condition is not self.terms.false]
        if not possible:
            return self.opaque(like)
        result = self.pull(possible[-1][1], index, frame)
        for condition, value in reversed(possible[:-1]):
            result = self.terms.make("select", condition, self.pull(value, index, frame), result)
        return result

    def define(self, value: Value, index: Index, frame: Frame) -> Term:
        if not isinstance(block := value.owner, Block):
            return super().define(value, index, frame)
        position, parent = block.arguments.index(value), self.parent[block]
        if parent.name == "scf.while":  # The body's arguments are what the condition passes on.
            return self.pull(parent.body.ops[-1].operands[1 + position], index, frame)
        return self.choice(
            [(test, passed[position]) for test, passed in self.edges_into(block, frame)], index, frame, value
        )

    def called(self, op: Op, frame: Frame) -> Frame:
        if op not in frame.inner:
            function = self.functions[op.get("callee").lstrip("@").strip('"')]
            given = {
                name: functools.partial(self.pull, value, frame=frame)
                for name, value in zip(function.body.arguments, op.operands)
            }
            frame.inner[op] = Frame(None, function, dict(given))
        return frame.inner[op]

    def on_call(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        inner, position = self.called(op, frame), op.results.index(value)
        ends = (block for block in inner.owner.regions[0] if block.ops[-1].name == "tt.return")
        return self.choice(
            [(self.entered(block, inner), block.ops[-1].operands[position]) for block in ends], index, inner, value
        )

    def on_if(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        test, position = self.pull(op.operands[0], (), frame), op.results.index(value)
        sides = zip((test, self.terms.negation(test)), op.blocks)
        return self.choice([(side, block.ops[-1].operands[position]) for side, block in sides], index, frame, value)

    def steps_in(self, block: Block) -> list[str]:
        callees = (self.functions[op.get("callee").lstrip("@").strip('"')] for op in block.ops if op.name == "tt.call")
        inner = [step for function in callees for each in function.blocks for step in self.steps_in(each)]
        return [step for step in super().steps_in(block) if step != "call"] + inner

    def trips(self, op: Op, frame: Frame) -> Term:
        make = self.terms.make
        start, end, step = (self.pull(each, (), frame) for each in op.operands[:3])
        step = step if step.low > 0 else make("max", step, 1)
        return make("max", make("div", make("add", make("sub", end, start), make("sub", step, 1)), step), 0)

    def loop(self, op: Op, frame: Frame) -> _Loop:
        if op not in frame.inner:
            most = self.trips(op, frame).high if op.name == "scf.for" else _MOST_TRIPS
            frame.inner[op] = _Loop(self.terms.leaf("variable", ("trip", op, frame), 0, most - 1))
        return frame.inner[op]

    def _carried(self, op: Op) -> Iterator[tuple[Value, Value, Value]]:
        """Each argument of the loop, with its first value and its next."""
        skip = op.name == "scf.for"
        return zip(op.body.arguments[skip:], op.operands[3 * skip :], op.regions[-1][0].ops[-1].operands)

    def _frame(self, op: Op, outer: Frame, trip: Term) -> Frame:
        frame = Frame(outer, op)
        if op.name == "scf.for":
            start, step = (self.pull(op.operands[position], (), outer) for position in (0, 2))
            counter = self.terms.make("add", self.terms.make("mul", trip, step), start)
            frame.given[op.body.arguments[0]] = lambda index: counter
        return frame

    def at_trip(self, op: Op, outer: Frame, trip: Term) -> Frame:
        loop = self.loop(op, outer)
        if trip not in loop.frames:
            frame = loop.frames[trip] = self._frame(op, outer, trip)
            for carried in self._carried(op):
                frame.given[carried[0]] = functools.partial(self._closed_form, op, outer, trip, *carried)
        return loop.frames[trip]

    def _probe(self, op: Op, outer: Frame) -> Frame:
        """The body at any trip, with stand-ins for what it carries, to see what one trip does to them."""
        loop = self.loop(op, outer)

        def stand_in(value: Value, index: Index) -> Term:
            term = self.terms.unknown(Untracked.LOOP_CARRIED, limits_of(value))
            loop.stand_ins[term] = value, index
            return term

        if loop.probe is None:
            loop.probe = self._frame(op, outer, loop.trip)
            loop.probe.given.update({value: functools.partial(stand_in, value) for value, _, _ in self._carried(op)})
        return loop.probe

    def _closed_form(
        self, op: Op, outer: Frame, trip: Term, value: Value, first: Value, following: Value, index: Index
    ) -> Term:
        make, loop, probe = self.terms.make, self.loop(op, outer), self._probe(op, outer)
        start = self.pull(first, index, outer)
        if trip is self.terms.false:
            return start
        old, new = self.pull(value, index, probe), self.pull(following, index, probe)
        if old not in cone([new]) and (value, index) not in loop.solving:  # It is just what the trip before made.
            loop.solving.add((value, index))
            earlier = self.pull(following, index, self.at_trip(op, outer, make("max", make("sub", trip, 1), 0)))
            loop.solving.remove((value, index))
            return make("select", make("eq", trip, 0), start, earlier)
        growth = self._growth(new, old)
        if growth is None:
            return self.terms.unknown(Untracked.LOOP_IRREGULAR, limits_of(value))
        # What is made in the loop is newer than its trip variable.
        if any(each is loop.trip or (each.op == "unknown" and each.order > loop.trip.order) for each in cone([growth])):
            limits = (min(growth.low * trip.high, 0), max(growth.high * trip.high, 0))
            total = make("add", start, self.terms.unknown(Untracked.LOOP_VARYING_STEPS, limits))
            if any(each.op == "fit" for each in cone([growth])):
                total = make("add", total, make("sub", growth, growth.plain))  # Zero, unless a step itself wraps.
        else:
            total = make("add", make("add", start, make("mul", growth, make("sub", trip, 1))), growth)
            total.low, total.high = _limits(start, growth, trip)
        return self.terms.fit(total, new.info) if new.op == "fit" else total

    def _growth(self, new: Term, old: Term) -> Term | None:
        """The d in new = old + d, if it does not depend on old."""
        if new is old:
            return self.terms.false
        if new.op == "fit":
            return self._growth(new.args[0], old)
        inside = [old in cone([each]) for each in new.args]
        if new.op == "select" and not inside[0]:
            a, b = (self._growth(each, old) for each in new.args[1:])
            return self.terms.make("select", new.args[0], a, b) if a and b else None
        if (new.op == "add" and sum(inside) == 1) or (new.op == "sub" and inside == [True, False]):
            rest = self._growth(new.args[inside[1]], old)
            return rest and self.terms.make(new.op, rest, new.args[inside[0]])
        return None

    def on_for(self, op: Op, value: Value, index: Index, frame: Frame) -> Term:
        last = self.at_trip(op, frame, self.trips(op, frame))
        return self.pull(op.body.arguments[1 + op.results.index(value)], index, last)


def _limits(start: Term, growth: Term, trip: Term) -> tuple[int, int]:
    """Tighter than those of the sum as it is written, which names the growth twice to show the last step."""
    corners = [each * count for each in (growth.low, growth.high) for count in (trip.low, trip.high)]
    return start.low + min(corners), start.high + max(corners)


def _moves_steadily(condition: Term, trip: Term) -> bool:
    """Whether it is a conjunction of comparisons that are linear in the trip."""
    moving, linear = {trip}, True
    for term in cone([condition.plain]):
        parts = [each in moving for each in term.args]
        if any(parts):
            moving.add(term)
            negated_test = term.op == "xor" and term.args[0].op == "lt"
            conjunction = (
                term.op == "and" and term.low >= 0 and term.high <= 1 and all(each.high <= 1 for each in term.args)
            )
            linear &= (
                term.op in ("add", "sub", "lt") or (term.op == "mul" and not all(parts)) or negated_test or conjunction
            )
    return linear
