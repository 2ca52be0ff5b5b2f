"""Comparison and selection."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from passlab.emulator.decoding import Decoder, Reader, Run, decodes
from passlab.emulator.instructions.floats import KINDS, element_of
from passlab.emulator.machine import Strand
from passlab.emulator.rounding import flushed, widened
from passlab.emulator.values import BITS, DTYPES, HALF_PAIRS, INTEGERS, UNITS, Array, bits_of, joined, split

_Test = Callable[[Array, Array], Array]
_ANY = (*BITS, *INTEGERS, *KINDS)
_ORDERS: dict[str, _Test] = {
    "eq": np.equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_OF_INTEGERS = _ORDERS | {
    "ne": np.not_equal,
    "lo": np.less,
    "ls": np.less_equal,
    "hi": np.greater,
    "hs": np.greater_equal,
}
_OF_FLOATS: dict[str, _Test] = _ORDERS | {
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_LOGIC: dict[str, _Test] = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}


def _comparison(d: Decoder, kind: str) -> Reader:
    """Of the next two operands. For pairs, its result has a last axis of two."""
    left, right = d.source(kind), d.source(kind)
    if kind not in KINDS:
        test = _OF_INTEGERS[d.one_of(_OF_INTEGERS)]
        return lambda strand: test(left(strand), right(strand))
    test, flushes = _OF_FLOATS[d.one_of(_OF_FLOATS)], d.has("ftz")

    def value(operand: Array) -> Array:
        operand = split(operand, element_of(kind)) if kind in HALF_PAIRS else operand
        return widened(flushed(operand) if flushes else operand)

    return lambda strand: test(value(left(strand)), value(right(strand)))


def _combination(d: Decoder) -> Callable[[Strand, Array], Array]:
    if (name := d.choice(_LOGIC)) is None:
        return lambda strand, holds: holds
    combine, other = _LOGIC[name], d.source("pred")
    return lambda strand, holds: combine(holds, other(strand)[..., None] if holds.ndim == 3 else other(strand))


@decodes("setp")
def _set_predicate(d: Decoder) -> Run:
    kind, writers = d.one_of(_ANY), [d.writer(each) for each in d.vector()]
    compare, combine = _comparison(d, kind), _combination(d)
    if len(writers) == 1:
        (write,) = writers
        return lambda strand: write(strand, combine(strand, compare(strand)))

    def run(strand: Strand) -> None:
        holds = compare(strand)
        both = (holds[..., 0], holds[..., 1]) if kind in HALF_PAIRS else (holds, ~holds)
        for write, result in zip(writers, [combine(strand, each) for each in both]):
            write(strand, result)

    return run


@decodes("set")
def _set(d: Decoder) -> Run:
    result, kind, write = d.one_of(_ANY), d.one_of(_ANY), d.target()
    compare, combine = _comparison(d, kind), _combination(d)
    unit = UNITS[2 if kind in HALF_PAIRS else DTYPES[result].itemsize]
    true = bits_of(np.ones(1, element_of(result))) if result in KINDS else ~np.zeros(1, unit)

    def run(strand: Strand) -> None:
        values = combine(strand, compare(strand)) * true
        write(strand, joined(values) if kind in HALF_PAIRS else values)

    return run


def _select(a: Array, b: Array, takes_a: Array) -> Array:
    if takes_a.size == 1:
        return a if takes_a.item() else b
    return np.where(takes_a, a, b)


@decodes("selp")
def _select_by_predicate(d: Decoder) -> Run:
    kind = d.one_of(_ANY)
    return d.computes(_select, kind, kind, "pred")


@decodes("slct")
def _select_by_sign(d: Decoder) -> Run:
    flushes, kind, sign = d.has("ftz"), d.one_of(_ANY), d.one_of(("s32", "f32"))
    return d.computes(lambda a, b, c: _select(a, b, (flushed(c) if flushes else c) >= 0), kind, kind, sign)
