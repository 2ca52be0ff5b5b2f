"""Bounds, evaluation, enumeration and the solver must agree, or a proof means nothing."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from passlab.checks import solver
from passlab.checks.budget import Budget, OutOfBudget
from passlab.checks.operations import OPERATIONS, Site, Table
from passlab.checks.search import Way, Witness, find
from passlab.checks.terms import Terms, bounds_given, cone, evaluate, known_factor
from passlab.model.errors import Cancelled

pytestmark = pytest.mark.quick


@st.composite
def expressions(draw):
    terms = Terms()
    lows = [draw(st.integers(-9, 6)) for _ in range(2)]
    variables = [terms.leaf("variable", ("x", at), low, low + draw(st.integers(0, 6))) for at, low in enumerate(lows)]
    pool = list(variables)
    for _ in range(draw(st.integers(1, 6))):
        op = draw(st.sampled_from(sorted(OPERATIONS)))
        a, b = draw(st.sampled_from(pool)), draw(st.sampled_from(pool) | st.integers(-8, 8))
        b = draw(st.integers(1, 8)) if op in ("floor", "mod") else 32 if op.startswith("as_") else b
        term = terms.make(op, a) if op in ("power", "round") else terms.make(op, a, b)
        pool.append(terms.fit(term, Site(None, 5, unsigned=draw(st.booleans()), saturates=draw(st.booleans()))))
    points = [dict(zip(variables, each)) for each in itertools.product(*(range(v.low, v.high + 1) for v in variables))]
    return terms, pool, points


def divides_by_zero(terms, values):
    return any(each.op in ("div", "rem") and not values[each.args[1]] for each in terms)


@given(expressions())
def test_bounds_and_factors_hold(case):
    terms, pool, points = case
    root, test = pool[-1], terms.make("lt", pool[-2], pool[0])
    machine = terms.on_machine(cone([root]))[root]
    everything = cone([*pool, test, machine])
    for point in points:
        values = evaluate(everything, point)
        if divides_by_zero(everything, values) or None in values.values():
            continue
        assert root.low <= values[root] <= root.high
        assert root.machine[0] <= values[machine] <= root.machine[1]
        assert root.wraps or values[machine] == values[root]
        assert values[root] % known_factor(root) == 0
        low, high = bounds_given(test if values[test] else terms.negation(test), root)
        assert low <= values[root] <= high


@given(expressions(), st.sampled_from([Way.SOLVE, Way.ENUMERATE]))
def test_no_search_misses_a_point_or_invents_one(case, way):
    terms, pool, points = case
    root = pool[-1]
    differs = terms.differ(terms.on_machine(cone([root]))[root], root.plain)
    everything = cone([differs])
    for point in points:  # One at a time, so that the likely points do not do the work.
        values = evaluate(everything, point)
        if values[differs] and not divides_by_zero(everything, values):
            only_there = terms.both(differs, *(terms.make("eq", *pair) for pair in point.items()))
            hit = find(only_there, terms.budget, way)
            assert hit is not None
            assert not isinstance(hit, Witness) or hit.value_of(only_there)
            break


@given(st.integers(-(2**53), 2**53))
def test_rounding_is_that_of_a_float32(number):
    assert OPERATIONS["round"](number) == int(np.float32(float(number)))


def test_threads_may_ask_the_solver_at_the_same_time():
    def solved_for(root):
        terms = Terms()
        x = total = terms.leaf("variable", ("x", 0), 0, 1000)
        for step in range(100):
            total = terms.make("max", terms.make("add", total, step % 3), x)
        goal = evaluate(cone([total]), {x: root})[total]
        return solver.find_point(cone([terms.make("eq", total, goal)]), terms.budget, lambda point: True)[x]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solved_for, range(16))) == list(range(16))


def test_the_making_of_terms_has_a_budget():
    terms = Terms()
    total = terms.leaf("variable", ("x", 0), 0, 1)
    terms.budget.spend(599_000)
    with pytest.raises(OutOfBudget):
        for _ in range(2000):
            total = terms.make("add", total, 1)


def hard_to_solve(terms):
    x, y, z = (terms.leaf("variable", ("x", at), 1, 1 << 40) for at in range(3))
    a, b, c = (terms.make("mul", each, terms.make("mul", each, each)) for each in (x, y, z))
    return terms.make("eq", terms.make("add", a, b), c)


def test_a_hard_question_ends_when_the_command_does():
    stopped = threading.Event()
    terms = Terms(Budget(stopped.is_set))
    condition = hard_to_solve(terms)
    threading.Timer(0.2, stopped.set).start()
    started = time.monotonic()
    with pytest.raises(Cancelled):
        solver.find_point(cone([condition]), terms.budget, lambda point: True)
    assert time.monotonic() - started < 3


def test_a_hard_question_ends_when_its_time_is_up(monkeypatch):
    monkeypatch.setattr(solver, "_MOST_SECONDS", 0.2)
    terms = Terms()
    with pytest.raises(solver.TooHard):
        solver.find_point(cone([hard_to_solve(terms)]), terms.budget, lambda point: True)


@pytest.mark.parametrize("seed", range(12))
def test_a_table_too_large_to_spell_out_is_searched_as_if_it_were(seed):
    dice, terms = np.random.default_rng(seed), Terms()
    values = dice.integers(0, 1000, 5000)
    values = np.cumsum(values) if seed % 3 == 0 else values
    threshold, end = int(values[4000] if seed % 3 == 0 else 1000), int(dice.integers(3000, 5000))
    values[dice.integers(3000, 5000, seed % 3)] += 10_000
    at = terms.leaf("variable", ("x", 0), 0, len(values) - 1)
    entry = terms.make("table", terms.make("mul", at, 4), info=Table("t", 0, 4, values))
    condition = terms.both(terms.make("lt", at, end), terms.make("lt", threshold, entry))
    hit = find(condition, terms.budget, Way.SOLVE)
    if (values[:end] > threshold).any():
        assert hit.point[at] < end and values[hit.point[at]] > threshold
    else:
        assert hit is None


def test_repeated_squaring_is_not_multiplied_out():
    terms = Terms()
    value = terms.leaf("variable", ("x", 0), -5, 100)
    for _ in range(20):
        value = terms.make("add", terms.make("max", value, terms.make("mul", value, value)), 1)
    with pytest.raises(solver.NotConfirmed):
        solver.find_point(cone([terms.make("eq", terms.make("mod", value, 7), 3)]), terms.budget, lambda point: False)
