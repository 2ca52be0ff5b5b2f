"""Looks for a point of a launch where a condition holds: at a few likely points, at all of them, or with the solver."""

from __future__ import annotations

import functools
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Flag, auto
from typing import Any

from passlab.checks import solver
from passlab.checks.budget import Budget
from passlab.checks.solver import Point
from passlab.checks.terms import Term, apply, cone, evaluate
from passlab.model.questions import DependsOn, Unsearched, WhyOpen

_RANDOM_POINTS = 6
_MOST_VALUES = 300_000  # That are worked out in trying every point.
_VALUES_PER_STEP = 6


@dataclass(frozen=True)
class Witness:
    """Confirmed by evaluation with Python's integers, whatever the unknowns are."""

    point: Point

    def value_of(self, term: Term) -> int | None:
        return evaluate(cone([term.plain]), self.point)[term.plain]


@dataclass(frozen=True)
class Open:
    why: WhyOpen


class Way(Flag):
    """Of searching, beyond a few likely points."""

    NONE = 0
    ENUMERATE = auto()
    SOLVE = auto()
    ANY = ENUMERATE | SOLVE


def find(condition: Term, budget: Budget, ways: Way = Way.ANY) -> Witness | Open | None:
    """None is a proof that the condition's exact meaning holds nowhere."""
    if condition.high == 0:
        return None
    terms = cone([condition.plain])
    variables = [each for each in terms if each.op == "variable" and each.value is None]
    for point in _likely(variables):
        if _holds_at(terms, point, budget):
            return Witness(point)
    if Way.ENUMERATE in ways and (answers := _everywhere(terms, variables, budget)) is not None:
        if 1 in answers:
            points = itertools.product(*(range(each.low, each.high + 1) for each in variables))
            return Witness(dict(zip(variables, next(itertools.islice(points, answers.index(1), None)))))
        if None not in answers:
            return None
    if Way.SOLVE not in ways:
        return Open(Unsearched.NOT_IN_FULL)
    try:
        found = solver.find_point(terms, budget, lambda point: _holds_at(terms, point, budget))
    except solver.TooHard:
        return Open(Unsearched.SOLVER_GAVE_UP)
    except solver.NotConfirmed:
        return unconfirmed(terms)
    return None if found is None else Witness(found)


def unconfirmed(terms: list[Term]) -> Open:
    gaps = (each for each in terms if each.op == "blur" or (each.op == "unknown" and each.value is None))
    reasons = tuple(dict.fromkeys(each.info.reason for each in gaps))
    return Open(DependsOn(reasons[:2]) if reasons else Unsearched.POINT_NOT_CONFIRMED)


def _holds_at(terms: list[Term], point: Point, budget: Budget) -> bool:
    budget.spend(len(terms) // 4)
    return bool(evaluate(terms, point)[terms[-1]])


def _likely(variables: list[Term]) -> Iterator[Point]:
    """The far corner; then with program ids, trips and elements each at either end; then a few anywhere."""
    kinds = list(dict.fromkeys(each.info[0] for each in variables))
    for ends in itertools.product((True, False), repeat=len(kinds)):
        yield {each: each.high if ends[kinds.index(each.info[0])] else each.low for each in variables}
    generator = random.Random(0)
    for _ in range(_RANDOM_POINTS if variables else 0):
        yield {each: generator.randint(each.low, each.high) for each in variables}


def _everywhere(terms: list[Term], variables: list[Term], budget: Budget) -> list[int | None] | None:
    """The last term's value at every point, if that is little work. Each term is worked out only along its own axes."""
    axes: dict[Term, frozenset[Term]] = {each: frozenset([each]) for each in variables}
    work = 0
    for term in terms:
        axes.setdefault(term, frozenset().union(*(axes[each] for each in term.args)))
        work += math.prod(each.high - each.low + 1 for each in axes[term])
        if work > _MOST_VALUES:
            return None
    budget.spend(len(terms) + work // _VALUES_PER_STEP)
    import numpy as np

    grids = np.ix_(*(np.array(range(each.low, each.high + 1), dtype=object) for each in variables))
    values: dict[Term, Any] = dict(zip(variables, grids))
    for term in terms:
        given = [values[each] for each in term.args]
        if not axes[term]:
            values[term] = apply(term, *given) if given else term.value
        elif given:
            arrays = [np.asarray(each, dtype=object) for each in given]
            values[term] = np.frompyfunc(functools.partial(apply, term), len(given), 1)(*arrays)
    return np.asarray(values[terms[-1]], dtype=object).ravel().tolist()
