"""How slack passes through an op. Each rule takes the op as a function of bare arrays, its result and its operands."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from passlab.reference.inexact import Numbers, bare, inexact, slack_of
from passlab.reference.numbers import Array, is_floating
from passlab.reference.precision import Precision

Compute = Callable[..., Any]
Rule = Callable[[Compute, Array, Sequence[Numbers]], Array]
OPEN = np.float32("inf")


def distance(a: Array, b: Array) -> Array:
    """NaN is at no distance from NaN, and infinitely far from all else."""
    if not is_floating(a.dtype):
        return np.maximum(np.abs(a.astype(np.float64) - b), a != b)
    if a.itemsize < 4:
        a, b = a.astype(np.float32), b.astype(np.float32)
    apart = np.abs(a - b)
    if (odd := np.isnan(apart)).any():
        return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.where(odd, OPEN, apart))
    return apart


def open_if_nan(slack: Array) -> Array:
    """NaN comes from multiplying an open element's slack by zero."""
    return np.fmin(slack, OPEN)


def is_open(value: Numbers) -> Array:
    """An integer also counts if it could wrap all the way round."""
    values = bare(value)
    return slack_of(value) >= (2.0 ** (8 * values.itemsize - 2) if values.dtype.kind in "iu" else OPEN)


def ends(value: Numbers) -> list[Array]:
    """The least and the greatest that it may be; and for an integer, what it is."""
    values, slack = bare(value), slack_of(value)
    if not slack.any():
        return [values]
    if values.dtype == bool:
        return [values, values ^ (slack > 0)]
    reach = np.where(is_open(value), 0, slack).astype(values.dtype)
    return [values - reach, values + reach] if is_floating(values.dtype) else [values - reach, values, values + reach]


def monotone(compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
    """For an elementwise op that is farthest from its result where each operand is at one of its ends."""
    slack = np.zeros(result.shape, np.float32)
    for corner in itertools.product(*map(ends, operands)):
        slack = np.maximum(slack, distance(compute(*corner), result))
    for each in operands:
        if bare(each).dtype != bool:
            slack = np.where(is_open(each), OPEN, slack)
    return slack


def any_of_integers(compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
    """For any elementwise op on integers. Up to a slack of 1, their ends are all the values that they can have."""
    slack = monotone(compute, result, operands)
    for each in operands:
        if bare(each).dtype != bool:
            slack = np.where(slack_of(each) > 1, OPEN, slack)
    return slack


def comparison(compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
    a, b = operands
    reach = slack_of(a) + slack_of(b)
    may_flip = (reach > 0) & (distance(bare(a), bare(b)) <= reach)
    if not is_floating(bare(a).dtype):  # It may be unsigned, and wrap.
        may_flip = may_flip | (monotone(compute, result, operands) > 0)
    return may_flip.astype(np.float32)


def unchanged(compute: Compute, result: Array, operands: Sequence[Numbers]) -> Array:
    return slack_of(operands[0])


def in_other_bits(values: Array, slack: Array, dtype: np.dtype[Any]) -> Array:
    """The slack of the same bits, read as another type. Only while the sign holds are both in the same order."""
    if dtype == values.dtype or not (is_floating(dtype) or is_floating(values.dtype)):
        return slack
    value = inexact(values, Precision("f32"), slack)
    signs = [each.view(f"int{8 * each.itemsize}") < 0 for each in ends(value)]
    reach = monotone(lambda each: each.view(dtype), values.view(dtype), [value])
    return np.where(signs[0] != signs[-1], OPEN, reach)
