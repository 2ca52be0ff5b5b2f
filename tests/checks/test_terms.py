"""Bounds, evaluation and the solver must agree, or a proof means nothing."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passlab.checks import solver
from passlab.checks.terms import OPERATIONS, Site, Terms, bounds_given, cone, evaluate, known_factor

pytestmark = pytest.mark.quick


@st.composite
def expressions(draw):
    terms = Terms()
    lows = [draw(st.integers(-9, 6)) for _ in range(2)]
    variables = [terms.leaf("variable", ("x", at), low, low + draw(st.integers(0, 6))) for at, low in enumerate(lows)]
    pool = list(variables)
    for _ in range(draw(st.integers(1, 6))):
        op = draw(st.sampled_from(sorted(set(OPERATIONS) - {"power"})))
        a, b = draw(st.sampled_from(pool)), draw(st.sampled_from(pool) | st.integers(-8, 8))
        b = draw(st.integers(1, 8)) if op in ("floor", "mod") else b
        pool.append(terms.fit(terms.make(op, a, b), Site(None, 5)))
    points = [dict(zip(variables, each)) for each in itertools.product(*(range(v.low, v.high + 1) for v in variables))]
    return terms, pool, points


@given(expressions())
def test_bounds_and_factors_hold(case):
    terms, pool, points = case
    test = terms.make("lt", pool[-2], pool[0])
    for point in points:
        values = evaluate(cone([*pool, test]), point)
        if values[pool[-1]] is not None:
            assert pool[-1].low <= values[pool[-1]] <= pool[-1].high
            assert values[pool[-1]] % known_factor(pool[-1]) == 0
            for condition in (test, terms.negation(test)) if values[test] is not None else ():
                if values[test] == (condition is test):
                    low, high = bounds_given(condition, pool[-1])
                    assert low <= values[pool[-1]] <= high


@given(expressions())
def test_the_solver_never_misses_a_point_where_wrapping_matters(case):
    _, pool, points = case
    root, terms = pool[-1], cone(pool[-1:])
    wrapping = {each for each in terms if each.op == "fit"}
    pairs = [(evaluate(terms, point)[root], evaluate(terms, point, wrapping)[root]) for point in points]
    if any(None not in pair and pair[0] != pair[1] for pair in pairs):
        assert solver.find_point(terms, wrapping, lambda exact, machine: [[exact[root] != machine[root]]]) is not None


def test_threads_may_ask_the_solver_at_the_same_time():
    def solved_for(root):
        terms = Terms()
        x = total = terms.leaf("variable", ("x", 0), 0, 1000)
        for step in range(100):
            total = terms.make("max", terms.make("add", total, step % 3), x)
        terms = cone([total])
        goal = evaluate(terms, {x: root})[total]
        return solver.find_point(terms, (), lambda exact, _: [[exact[total] == goal]])[x]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(solved_for, range(40))) == list(range(40))
