"""Looks for a point of a launch where something goes wrong: at a few likely points first, then with the solver."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from passlab.checks import solver
from passlab.checks.terms import Term, cone, evaluate
from passlab.model.questions import DependsOn, Unsearched, WhyOpen

Point = dict[Term, int]
Values = dict[Term, Any]
Wanted = Callable[[Any, Any], list[list[Any]]]
_RANDOM_POINTS = 6


@dataclass(frozen=True)
class Witness:
    """Confirmed by evaluation with Python's integers."""

    point: Point
    exact: Values
    machine: Values


@dataclass(frozen=True)
class Open:
    why: WhyOpen


def find(
    roots: list[Term], wanted: Wanted, wrapping: Collection[Term] = (), solve: bool = True
) -> Witness | Open | None:
    """None is a proof that there is no such point. `wanted` is as for `solver.find_point`."""
    terms = cone(roots)
    for point in _likely([each for each in terms if each.op == "variable" and each.value is None]):
        if hit := confirm(terms, roots, point, wanted, wrapping):
            return hit
    if not solve:
        return Open(Unsearched.NOT_IN_FULL)
    try:
        point_found = solver.find_point(terms, wrapping, wanted)
    except solver.TooHard:
        return Open(Unsearched.SOLVER_GAVE_UP)
    if point_found is None:
        return None
    unknowns = dict.fromkeys(each.info[0] for each in terms if each.op == "unknown" and each.value is None)
    why = DependsOn(tuple(unknowns)[:2]) if unknowns else Unsearched.POINT_NOT_CONFIRMED
    return confirm(terms, roots, point_found, wanted, wrapping) or Open(why)


def confirm(
    terms: list[Term], roots: list[Term], point: Point, wanted: Wanted, wrapping: Collection[Term]
) -> Witness | None:
    exact = evaluate(terms, point)
    machine = evaluate(terms, point, wrapping) if wrapping else exact
    if any(values[root] is None for root in roots for values in (exact, machine)):
        return None
    return Witness(point, exact, machine) if any(map(all, wanted(exact, machine))) else None


def _likely(variables: list[Term]) -> Iterator[Point]:
    """The far corner; then with program ids, trips and elements each at either end; then a few anywhere."""
    kinds = list(dict.fromkeys(each.info[0] for each in variables))
    for ends in itertools.product((True, False), repeat=len(kinds)):
        yield {each: each.high if ends[kinds.index(each.info[0])] else each.low for each in variables}
    generator = random.Random(0)
    for _ in range(_RANDOM_POINTS if variables else 0):
        yield {each: generator.randint(each.low, each.high) for each in variables}
