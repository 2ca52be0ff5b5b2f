"""Asks z3 for a point of the launch where a condition holds, when cheaper ways have not settled it."""

from __future__ import annotations

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from passlab.checks.budget import Budget
from passlab.checks.operations import INFINITY, LONGEST_SHIFT, OPERATIONS, SINGLE_DIGITS, Site, Table, contains
from passlab.checks.terms import Term
from passlab.model.errors import Cancelled

_EFFORT = 2_000_000  # z3's own unit of work.
_EFFORT_PER_STEP = 10
_STEPS_PER_TERM = 25
_MOST_SECONDS = 10  # Parts of z3's non-linear arithmetic do not count their work.
_HIGHEST_DEGREE = 8  # Of a polynomial. Repeated squaring leads z3 to numbers so long that it cannot be interrupted.
_MOST_RUNS = 1024  # Of a table with more runs of equal values, the solver is told only where it guessed wrong,
_MOST_CORRECTIONS = 24  # and so many times.


Point = dict[Term, int]


class TooHard(Exception):
    pass


class NotConfirmed(Exception):
    """The solver's point rests on a value that it chose freely."""


def find_point(terms: list[Term], budget: Budget, confirms: Callable[[Point], bool]) -> Point | None:
    """`terms` is the cone of a plain condition.

    What cannot be modelled may take any value within its bounds. So None is a proof, and a point needs confirming.
    """
    import z3

    budget.spend(_STEPS_PER_TERM * len(terms))
    # A context is not safe for threads, even where Python frees its objects. So each question has its own.
    context = z3.Context()
    solver = z3.SimpleSolver(ctx=context)
    solver.set("ctrl_c", False)  # Older releases of z3 leave a dangling SIGINT handler if two threads solve at once.
    encoder = _Encoder(solver, budget)
    with _limited(budget, context):  # z3 simplifies each assertion at once, and counts no work for that.
        for term in terms:
            encoder.add(term)
        solver.add(encoder.holds(terms[-1]))
    for _ in range(_MOST_CORRECTIONS):
        if not _is_satisfiable(solver, budget):
            return None
        model = solver.model()
        point = {each: model.eval(encoder.number(each), True).as_long() for each in terms if each.op == "variable"}
        if confirms(point):
            return point
        if not encoder.correct_lookups(model):
            raise NotConfirmed
    raise TooHard


def _is_satisfiable(solver: Any, budget: Budget) -> bool:
    import z3

    def work_done() -> int:
        statistics = solver.statistics()
        return statistics.get_key_value("rlimit count") if "rlimit count" in statistics.keys() else 0  # noqa: SIM118

    before, effort = work_done(), min(_EFFORT, (budget.left + 1) * _EFFORT_PER_STEP)
    solver.set("rlimit", effort)
    with _limited(budget, solver.ctx):
        answer = solver.check()
    if answer == z3.unknown:
        budget.spend(effort // _EFFORT_PER_STEP)
        raise TooHard
    budget.spend((work_done() - before) // _EFFORT_PER_STEP)
    return bool(answer == z3.sat)


@contextlib.contextmanager
def _limited(budget: Budget, context: Any) -> Iterator[None]:
    """Interrupts z3 when the command is stopped, or its time is up."""
    import z3

    done, interrupted, deadline = threading.Event(), threading.Event(), time.monotonic() + _MOST_SECONDS

    def watch() -> None:
        while not done.wait(0.1):
            if budget.stopped() or time.monotonic() > deadline:
                interrupted.set()
                context.interrupt()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except z3.Z3Exception:
        if not interrupted.is_set():
            raise
    finally:
        done.set()
        watcher.join()
    if budget.stopped():
        raise Cancelled
    if interrupted.is_set():
        budget.spend(min(_EFFORT // _EFFORT_PER_STEP, budget.left))
        raise TooHard


class _Encoder:
    """Gives each term as an integer or, where it is a condition, as a boolean."""

    def __init__(self, solver: Any, budget: Budget) -> None:
        import z3

        self.z3, self.solver, self.budget = z3, solver, budget
        self.found: dict[Term, Any] = {}
        self.degrees: dict[Term, int] = {}
        self.functions: dict[tuple[str, Any], Any] = {}
        self.vague_lookups: list[Term] = []  # In tables that are too large to spell out.

    def number(self, term: Term) -> Any:
        meaning = self.found[term]
        return self.z3.If(meaning, 1, 0) if isinstance(meaning, self.z3.BoolRef) else meaning

    def holds(self, term: Term) -> Any:
        meaning = self.found[term]
        return meaning if isinstance(meaning, self.z3.BoolRef) else meaning != 0

    def add(self, term: Term) -> None:
        degrees = [self.degrees[each] for each in term.args]
        self.degrees[term] = sum(degrees) if term.op == "mul" else max(degrees, default=1)
        if term.value is not None:
            self.found[term], self.degrees[term] = self.z3.IntVal(term.value, self.solver.ctx), 0
        elif self.degrees[term] > _HIGHEST_DEGREE:
            self.found[term], self.degrees[term] = self.bounded(self.uninterpreted(term), term), 1
        elif not term.args:
            self.found[term] = self.bounded(self.z3.FreshInt(ctx=self.solver.ctx), term)
        elif term.op in ("and", "or", "xor") and all(contains((0, 1), each.exact) for each in term.args):
            connective = {"and": self.z3.And, "or": self.z3.Or, "xor": self.z3.Xor}[term.op]
            self.found[term] = connective(*map(self.holds, term.args))
        elif term.op == "select":
            self.found[term] = self.z3.If(self.holds(term.args[0]), *map(self.number, term.args[1:]))
        else:
            self.found[term] = self.meaning(term, self.number(term.args[0]), self.number(term.args[-1]))

    def bounded(self, value: Any, term: Term) -> Any:
        if term.low > -INFINITY:
            self.solver.add(value >= term.low)
        if term.high < INFINITY:
            self.solver.add(value <= term.high)
        return value

    def uninterpreted(self, term: Term) -> Any:
        """All that is said is that it is within its bounds, and that equal operands give equal values."""
        key, integer = (term.op, term.info), self.z3.IntSort(self.solver.ctx)
        if key not in self.functions:
            self.functions[key] = self.z3.Function(f"f{len(self.functions)}", *[integer] * (len(term.args) + 1))
        return self.functions[key](*map(self.number, term.args))

    def meaning(self, term: Term, a: Any, b: Any) -> Any:
        choose = self.z3.If
        meanings: dict[str, Callable[[], Any]] = {
            "add": lambda: a + b,
            "sub": lambda: a - b,
            "mul": lambda: a * b,
            "floor": lambda: a / b,
            "mod": lambda: a % b,
            "min": lambda: choose(a < b, a, b),
            "max": lambda: choose(a < b, b, a),
            "lt": lambda: a < b,
            "eq": lambda: a == b,
            "as_unsigned": lambda: choose(a < 0, a + b, a),
            "as_signed": lambda: choose(2 * a >= b, a - b, a),
            "wrap": lambda: self.wrapped(term.info, a),
            "power": lambda: self.power(term.args[0], a),
            "round": lambda: self.rounded(term, a),
            "table": lambda: self.lookup(term, a),
            **dict.fromkeys(("div", "rem"), lambda: self.division(term, a, b)),
            **dict.fromkeys(("and", "or", "xor"), lambda: self.bitwise(term, a, b)),
        }
        return meanings[term.op]()

    def wrapped(self, site: Site, value: Any) -> Any:
        choose, (low, high) = self.z3.If, site.limits
        if site.saturates:
            return choose(value < low, low, choose(value > high, high, value))
        # The first case says nothing new, but it spares the solver the modulus wherever nothing wraps.
        return choose(self.z3.And(value >= low, value <= high), value, (value - low) % (1 << site.bits) + low)

    def division(self, term: Term, a: Any, b: Any) -> Any:
        choose, (dividend, divisor) = self.z3.If, term.args
        size = choose(b < 0, -b, b) if divisor.low < 0 else b
        rounded = choose(a < 0, -(-a / size), a / size) if dividend.low < 0 else a / size
        if term.op == "rem":
            return choose(a < 0, -(-a % size), a % size) if dividend.low < 0 else a % size
        return choose(b < 0, -rounded, rounded) if divisor.low < 0 else rounded

    def power(self, amount: Term, value: Any) -> Any:
        amounts = range(max(amount.low, 0), min(amount.high + 1, LONGEST_SHIFT))
        self.budget.spend(_STEPS_PER_TERM * len(amounts))
        beyond = self.z3.IntVal(OPERATIONS["power"](LONGEST_SHIFT), self.solver.ctx)
        return functools.reduce(lambda rest, each: self.z3.If(value == each, 1 << each, rest), amounts, beyond)

    def rounded(self, term: Term, value: Any) -> Any:
        result, size = self.uninterpreted(term), self.z3.If(value < 0, -value, value)
        error = (result - value) * (1 << SINGLE_DIGITS)
        self.solver.add(-size <= error, error <= size)
        return result

    def bitwise(self, term: Term, a: Any, b: Any) -> Any:
        for value, mask in ((a, term.args[1].value), (b, term.args[0].value)):
            if mask is not None:
                common = self.masked(value, mask)
                return {"and": common, "or": value + mask - common, "xor": value + mask - 2 * common}[term.op]
        return self.bounded(self.uninterpreted(term), term)

    def masked(self, value: Any, mask: int) -> Any:
        """value & mask, as a sum over the mask's runs of ones."""
        if mask < 0:
            return value - self.masked(value, ~mask)
        total = self.z3.IntVal(0, self.solver.ctx)
        while mask:
            first = mask & -mask
            end = (mask + first) & -(mask + first)
            total, mask = total + value % end - value % first, mask - (end - first)
        return total

    def lookup(self, term: Term, address: Any) -> Any:
        table: Table = term.info
        span, value = table.span(*term.args[0].exact), self.uninterpreted(term)
        # Outside the table the bounds of two lookups need not agree, and then neither is used.
        first, last = table.addresses
        outside = self.z3.Or(address < first, address >= last + table.step)
        self.solver.add(self.z3.Or(outside, self.z3.And(value >= term.low, value <= term.high)))
        stretches = table.runs(span, _MOST_RUNS)
        if stretches is None:
            self.vague_lookups.append(term)
        for stretch in stretches or ():
            self.tell(table, stretch, address, value)
        return value

    def tell(self, table: Table, stretch: range, address: Any, value: Any) -> None:
        """The bounds of the values in one stretch of a table."""
        self.budget.spend(_STEPS_PER_TERM)
        start, end = (table.start + table.step * index for index in (stretch.start, stretch.stop))
        low, high = table.range_at(start, end - 1)
        within = value == low if low == high else self.z3.And(value >= low, value <= high)
        self.solver.add(self.z3.Or(address < start, address >= end, within))

    def correct_lookups(self, model: Any) -> bool:
        """Rules out each wrong guess, over as much of its table as it is wrong for. Gives whether there was one."""
        corrected = False
        for term in self.vague_lookups:
            address, value = self.number(term.args[0]), self.number(term)
            at, guess = (model.eval(each, True).as_long() for each in (address, value))
            if term.info.at(at) not in (None, guess):
                corrected = True
                for stretch in term.info.stretches_without(at, guess):
                    self.tell(term.info, stretch, address, value)
        return corrected
