"""Values that have more than one right answer.

A value with one right answer is a bare array. Any other is an `Inexact`: the reference's own answer, and its
`Precision`. That costs next to nothing, and is all that an ordinary evaluation keeps.

Where another result differs from the reference's, the call is evaluated again with *slack*: for each element, a bound
on how far from the reference's answer any right execution can be. Each op widens its operands' slack by what its
definition allows. So slack follows cancellation and outliers, and is zero wherever nothing was rounded. Infinite slack
says that the element is *open*: it may be anything, NaN included.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from passlab.reference.numbers import Array
from passlab.reference.precision import EXACT, Precision


@dataclass(slots=True)
class Inexact:
    values: Array
    precision: Precision
    slack: Array | None  # In the shape of the values, if the evaluation keeps it.


Numbers = Array | Inexact


def inexact(values: Array, precision: Precision, slack: Array | None) -> Numbers:
    if precision.exact:
        return values
    if slack is not None and slack.shape != values.shape:
        values, slack = np.broadcast_arrays(values, slack)
    return Inexact(values, precision, slack)


def bare(value: Any) -> Any:
    return value.values if isinstance(value, Inexact) else value


def precision_of(*values: Any) -> Precision:
    joined = EXACT
    for each in values:
        if isinstance(each, Inexact):
            joined |= each.precision
    return joined


def has_slack(*values: Any) -> bool:
    return any(isinstance(each, Inexact) and each.slack is not None for each in values)


def slack_of(value: Numbers) -> Array:
    if isinstance(value, Inexact) and value.slack is not None:
        return value.slack
    return np.broadcast_to(np.float32(0), bare(value).shape)


def moved(move: Callable[..., Any], *operands: Numbers) -> Any:
    """Applies a function that only moves elements about. It gives an array, or a list of them."""
    result, precision = move(*map(bare, operands)), precision_of(*operands)
    if precision.exact:
        return result
    slack = move(*map(slack_of, operands)) if has_slack(*operands) else None
    if isinstance(result, list):
        return [inexact(each, precision, slack[at] if slack else None) for at, each in enumerate(result)]
    return inexact(result, precision, slack)


def where(condition: Array, a: Numbers, b: Numbers) -> Numbers:
    return moved(lambda x, y: np.where(condition, x, y), a, b)


def opened(value: Numbers, which: Array, precision: Precision, keep_slack: bool) -> Numbers:
    """Leaves some elements open."""
    slack = np.where(which, np.float32("inf"), slack_of(value)) if keep_slack else None
    return inexact(bare(value), precision_of(value) | precision, slack)
