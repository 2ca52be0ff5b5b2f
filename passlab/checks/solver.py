"""Asks z3 for a point of the launch with some property, where bounds and sample points have not settled it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping
from typing import Any

from passlab.checks.terms import Table, Term

_EFFORT = 4_000_000  # z3's own unit of work, so that the same launch gets the same answer on any machine.
_MOST_RUNS = 1024  # A table with more runs of equal values is known only by its bounds.

Meaning = Mapping[Term, Any]


class TooHard(Exception):
    pass


def find_point(
    terms: list[Term], wrapping: Collection[Term], wanted: Callable[[Meaning, Meaning], list[list[Any]]]
) -> dict[Term, int] | None:
    """`wanted` gets the exact and the machine meaning of each term, and gives alternatives, each a list of conditions.

    What cannot be modelled may take any value within its bounds. So None is a proof, and a point needs confirming.
    """
    import z3

    # A context is not safe for threads, even where Python frees its objects. So each question has its own.
    context = z3.Context()
    solver = z3.Solver(ctx=context)
    solver.set("rlimit", _EFFORT)
    solver.set("ctrl_c", False)  # Older releases of z3 leave a dangling SIGINT handler if two threads solve at once.
    exact = _Encoder(solver).meanings(terms, (), {})
    machine = _Encoder(solver).meanings(terms, wrapping, exact) if wrapping else exact
    solver.add(z3.Or(*(z3.And(*conditions, context) for conditions in wanted(exact, machine)), context))
    answer = solver.check()
    if answer == z3.unknown:
        raise TooHard
    if answer == z3.unsat:
        return None
    model = solver.model()
    return {each: model.eval(exact[each], True).as_long() for each in terms if each.op == "variable"}


class _Encoder:
    def __init__(self, solver: Any) -> None:
        import z3

        self.z3, self.solver = z3, solver

    def meanings(self, terms: list[Term], wrapping: Collection[Term], exact: Meaning) -> dict[Term, Any]:
        found: dict[Term, Any] = {}
        for term in terms:
            given = [found[each] for each in term.args]
            unchanged = exact and term not in wrapping and all(found[each] is exact[each] for each in term.args)
            if unchanged:
                found[term] = exact[term]
            elif not exact and term.value is not None and not given:
                found[term] = self.z3.IntVal(term.value, self.solver.ctx)
            else:
                found[term] = term.info.wrap(given[0]) if term in wrapping else self.meaning(term, given, bool(exact))
        return found

    def free(self, term: Term, may_have_wrapped: bool) -> Any:
        value = self.z3.FreshInt(ctx=self.solver.ctx)
        if not may_have_wrapped or (term.low, term.high) == (0, 1):
            self.solver.add(term.low <= value, value <= term.high)
        return value

    def meaning(self, term: Term, given: list[Any], machine: bool) -> Any:
        choose, op = self.z3.If, term.op
        a, b = (given or [0])[0], (given or [0])[-1]
        if not machine and term.value is not None:
            return self.z3.IntVal(term.value, self.solver.ctx)
        if op in ("div", "rem"):
            size = choose(b < 0, -b, b) if term.args[1].low <= 0 else b
            rounded = choose(a < 0, -(-a / size), a / size) if machine or term.args[0].low < 0 else a / size
            return a - size * rounded if op == "rem" else choose(b < 0, -rounded, rounded)
        if op in ("and", "or", "xor"):
            return self.bitwise(term, a, b, machine)
        if op == "table":
            return self.lookup(term, a, machine)
        simple: dict[str, Callable[[], Any]] = {
            "add": lambda: a + b,
            "sub": lambda: a - b,
            "mul": lambda: a * b,
            "floor": lambda: a / b,
            "mod": lambda: a % b,
            "min": lambda: choose(a < b, a, b),
            "max": lambda: choose(a < b, b, a),
            "lt": lambda: choose(a < b, 1, 0),
            "eq": lambda: choose(a == b, 1, 0),
            "select": lambda: choose(a != 0, given[1], b),
            "fit": lambda: a,
            "offset": lambda: a,
        }
        return simple[op]() if op in simple else self.free(term, machine)

    def bitwise(self, term: Term, a: Any, b: Any, machine: bool) -> Any:
        if all(each.low >= 0 and each.high <= 1 for each in term.args):
            holds = {"and": self.z3.And(a != 0, b != 0), "or": self.z3.Or(a != 0, b != 0), "xor": a != b}[term.op]
            return self.z3.If(holds, 1, 0)
        for value, mask in ((a, term.args[1].value), (b, term.args[0].value)):
            if term.op == "and" and mask is not None and mask >= 0 and mask & (mask + 1) == 0:
                return value % (mask + 1)
            if term.op == "and" and mask is not None and mask < 0 and -mask & ~mask == 0:
                return value - value % -mask
        return self.free(term, machine)

    def lookup(self, term: Term, address: Any, machine: bool) -> Any:
        table: Table = term.info
        span = table.span(term.args[0].low, term.args[0].high)
        value = self.free(term, machine)
        if len(span) <= 16 * _MOST_RUNS:
            runs = [list(run) for _, run in itertools.groupby(span, lambda index: table.values[index])]
            for run in runs if len(runs) <= _MOST_RUNS else ():
                first, end = (table.start + table.step * index for index in (run[0], run[-1] + 1))
                self.solver.add(self.z3.Or(address < first, address >= end, value == int(table.values[run[0]])))
        return value
