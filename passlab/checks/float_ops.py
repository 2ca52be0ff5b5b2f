"""Floats, for the indices that are computed through them.

A float is a term of 2**48 times its value. Sums and products of float32 are followed to the last bit, where that is
defined; elsewhere only bounds are kept, with room for rounding. A float with no bound may also be infinite or NaN.
"""

from __future__ import annotations

import functools
import math
import re
from fractions import Fraction

from passlab.checks.dataflow import integer_bits
from passlab.checks.integer_ops import read_signed, read_unsigned
from passlab.checks.operations import SINGLE_DIGITS, UNBOUNDED, Site, contains, is_bounded
from passlab.checks.symbolic import Element, Handler
from passlab.checks.terms import Term, Terms
from passlab.ir.types import is_float, shaped
from passlab.model.questions import Untracked

ONE = 1 << 48
_LARGEST = {"f16": 65504, "bf16": 1 << 127, "f32": 1 << 127, "f64": 1 << 127}
_ACCURATE_DIGITS = {"f16": 9, "bf16": 6, "f32": 20, "f64": 20}  # Less than they have: division is approximate.
_HALF_SUBNORMAL = ONE >> 24


def number(terms: Terms, value: float, element: str) -> Term:
    """A float that is given as a double, once it is rounded to its type."""
    if element not in _LARGEST or not abs(value) <= _LARGEST[element]:
        return terms.unknown(Untracked.FLOAT, UNBOUNDED)
    scaled = Fraction(value) * ONE
    if element == "f32" and (scaled == 0 or abs(scaled) >= 1 << SINGLE_DIGITS + 2):
        # The last bit keeps a value that is only near a tie from being rounded as one.
        return terms.make("round", math.floor(scaled) | (scaled.denominator > 1))
    return _near(terms, terms.constant(math.floor(scaled)), element)


def constant(at: Element) -> Term:
    found = re.match(r"(?:dense<)?(-?\d+\.\d*(?:[eE][-+]?\d+)?)", at.op.get("value"))
    return number(at.terms, float(found[1]) if found else math.nan, _element(at))


def _element(at: Element) -> str:
    return shaped(at.value.type).element


def _near(terms: Terms, term: Term, element: str) -> Term:
    """Any float that `term` may be rounded to."""
    limits = UNBOUNDED
    if element in _LARGEST:
        least = _HALF_SUBNORMAL if element == "f16" else 2
        error = (max(map(abs, term.exact)) >> _ACCURATE_DIGITS[element]) + least
        low = term.low - error if term.low < 0 else max(term.low - error, 0)
        if contains((-_LARGEST[element] * ONE, _LARGEST[element] * ONE), (low, term.high + error)):
            limits = low, term.high + error
    result = terms.unknown(Untracked.FLOAT, limits)
    return terms.blur(result, Untracked.FLOAT, UNBOUNDED) if term.wraps else result


def _grain(term: Term, depth: int = 8) -> int:
    """A power of two that divides both meanings of a float. 1 where the term may not hold all of its digits."""
    if term.op == "constant":
        return term.info & -term.info or ONE
    if depth == 0:
        return 1
    if term.op == "mul" and term.args[1].op == "constant" and term.args[1].info == ONE:
        return ONE
    if term.op == "select":
        return min(_grain(each, depth - 1) for each in term.args[1:])
    if term.op == "floor":  # Of a product.
        return max(math.prod(_grain(each, depth - 1) for each in term.args[0].args) // ONE, 1)
    return min(_grain(each, depth - 1) for each in term.args) if term.op in ("round", "add", "sub", "min", "max") else 1


def _result(at: Element, term: Term, is_exact: bool) -> Term:
    """Rounds the true result of an op."""
    size, grain = max(map(abs, term.either)), _grain(term)
    may_be_infinite = max(map(abs, term.machine)) > _LARGEST["f32"] * ONE
    if not is_exact or _element(at) != "f32" or grain == 1 or may_be_infinite:
        return _near(at.terms, term, _element(at))
    return term if size <= grain << SINGLE_DIGITS else at.terms.make("round", term)


def _sum(name: str, at: Element) -> Term:
    """The compiler may fuse a product into a sum, and the product is then not rounded."""
    terms, given = at.terms, at.operands()
    result = _result(at, terms.make(name, *given), is_exact=True)
    for position in (position for position, each in enumerate(given) if _may_be_fused(each)):
        unrounded = (each.args[0] if other == position else each for other, each in enumerate(given))
        fused = _result(at, terms.make(name, *unrounded), is_exact=True)
        result = terms.make("select", terms.unknown(Untracked.FLOAT, (0, 1)), fused, result)
    return result


def _may_be_fused(term: Term) -> bool:
    return term.op == "round" and term.args[0].op == "floor"


def _product(at: Element) -> Term:
    a, b = at.operands()
    product = at.terms.make("floor", at.terms.make("mul", a, b), ONE)
    return _result(at, product, is_exact=min(_grain(a), _grain(b)) > 1 and _grain(a) * _grain(b) > ONE)


def _quotient(at: Element) -> Term:
    a, b = at.operands()
    if b.low <= 0 <= b.high:
        return _from_operands(at)
    return _near(at.terms, at.terms.make("div", at.terms.make("mul", a, ONE), b), _element(at))


def _extreme(name: str, at: Element) -> Term:
    """Most of these give the other operand for a NaN, as they would for a very large or very small number."""
    given = at.operands()
    keeps_nan = "imumf" in at.op.name and not all(is_bounded(each.exact) for each in given)
    return _from_operands(at) if keeps_nan else at.terms.make(name, *given)


def _clamp(at: Element) -> Term:
    value, low, high = at.operands()
    if at.op.integer("propagateNan") or not (is_bounded(low.exact) and is_bounded(high.exact)):
        return _from_operands(at)
    return at.terms.make("min", at.terms.make("max", value, low), high)


def _whole(at: Element) -> Term:
    make, term = at.terms.make, at.operand(0)
    below = make("add", term, ONE - 1) if at.op.name == "math.ceil" else term
    return make("mul", make("floor", below, ONE), ONE)


def _from_integer(at: Element) -> Term:
    read = read_signed if at.op.name == "arith.sitofp" else read_unsigned
    return _result(at, at.terms.make("mul", read(at, 0), ONE), is_exact=True)


def _to_integer(at: Element) -> Term:
    whole, bits = at.terms.make("div", at.operand(0), ONE), integer_bits(at.value) or 64
    site = Site(at.op, bits, at.op.name == "arith.fptoui", at.frame.callers, saturates=True)
    if bits < 32 and not contains(site.limits, whole.machine):  # The conversion may go through a wider type.
        return at.terms.blur(whole, Untracked.FLOAT, site.limits)
    return at.terms.fit(whole, site)


def _from_operands(at: Element) -> Term:
    return at.unknown(Untracked.FLOAT, at.any_operand_wraps())


def other_op(at: Element) -> Term | None:
    """An op that makes a float from numbers alone cannot wrap, whatever it is, unless it holds code of its own."""
    elements = [shaped(each.type) for each in at.op.operands]
    numbers = all(each.container in (None, "tensor") and not each.element.startswith("!") for each in elements)
    holds_code = bool(at.op.regions) or ("inline_asm" in at.op.name and any(map(integer_bits, at.op.operands)))
    return _from_operands(at) if is_float(_element(at)) and elements and numbers and not holds_code else None


HANDLERS: dict[str, Handler] = {
    "arith.addf": functools.partial(_sum, "add"),
    "arith.subf": functools.partial(_sum, "sub"),
    "arith.mulf": _product,
    "arith.divf": _quotient,
    "tt.precise_divf": _quotient,
    **{
        f"arith.{name}{kind}f": functools.partial(_extreme, name) for name in ("min", "max") for kind in ("num", "imum")
    },
    "tt.clampf": _clamp,
    "math.floor": _whole,
    "math.ceil": _whole,
    "arith.extf": lambda at: _near(at.terms, at.operand(0), _element(at)),
    "arith.truncf": lambda at: _near(at.terms, at.operand(0), _element(at)),
    "arith.sitofp": _from_integer,
    "arith.uitofp": _from_integer,
    "arith.fptosi": _to_integer,
    "arith.fptoui": _to_integer,
    "arith.cmpf": _from_operands,
}
