"""Sorts cells into those that agree with each other."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from passlab.model.difference import Mismatch
from passlab.model.outcome import Result


def agreeing_groups(
    results: Iterable[Result], mismatch: Callable[[Result, Result], Mismatch | None]
) -> list[list[Result]]:
    """Agreement within a tolerance is not transitive, so each joins the first group whose first member it matches."""
    groups: list[list[Result]] = []
    for result in results:
        home = next((group for group in groups if mismatch(result, group[0]) is None), None)
        if home is None:
            groups.append([result])
        else:
            home.append(result)
    return groups
