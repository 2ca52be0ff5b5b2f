"""Integer arithmetic. A handler gives the exact result, and `Symbolic` fits it to the result's type."""

from __future__ import annotations

import functools
import re

from passlab.checks.dataflow import integer_bits, unspread
from passlab.checks.symbolic import Element, Handler
from passlab.checks.terms import Term
from passlab.ir.tree import Op, Value
from passlab.model.questions import ResultOf

_NARROWEST_OFFSET = 32  # In bits. A change of sign in a narrower type is a way to unpack data.


def _bits(value: Value) -> int:
    return integer_bits(value) or 64


def read_signed(at: Element, position: int, index: tuple[Term, ...] | None = None) -> Term:
    """An operand, as an op that takes its bits for a signed number reads it."""
    term, bits = at.operand(position, index), _bits(at.op.operands[position])
    return at.terms.make("sub", 0, term) if bits == 1 else at.flow.fit(term, at.op, at.frame, bits, unsigned=False)


def read_unsigned(at: Element, position: int) -> Term:
    return at.flow.fit(at.operand(position), at.op, at.frame, _bits(at.op.operands[position]), unsigned=True)


def _read_bits(at: Element, position: int) -> Term:
    """A signed value that is made unsigned just to be compared, shifted or divided is meant as its bits."""
    value = unspread(at.op.operands[position])
    cast, term = value.owner, at.operand(position)
    if not (isinstance(cast, Op) and cast.name == "arith.bitcast" and at.flow.dataflow.is_unsigned(value)):
        return read_unsigned(at, position)
    before = term.args[0] if term.op == "fit" and term.info.op is cast else term
    return _same_bits(at, before, _bits(value), unsigned=True)


def _same_bits(at: Element, term: Term, bits: int, unsigned: bool) -> Term:
    low, high = term.either
    unchanged = low >= 0 if unsigned else high < 1 << bits - 1
    return term if unchanged else at.terms.make("as_unsigned" if unsigned else "as_signed", term, 1 << bits)


def _signless(name: str, at: Element) -> Term:
    return at.terms.make(name, *at.operands())


def _signed(name: str, at: Element) -> Term:
    return at.terms.make(name, read_signed(at, 0), read_signed(at, 1))


def _unsigned(name: str, at: Element) -> Term:
    return at.terms.make(name, _read_bits(at, 0), _read_bits(at, 1))


def _shift(name: str, at: Element) -> Term:
    read = {"arith.shrsi": read_signed, "arith.shrui": _read_bits}.get(at.op.name, Element.operand)
    return at.terms.make(name, read(at, 0), at.terms.make("power", at.operand(1)))


def _high_product(at: Element) -> Term:
    """Of signed operands it takes the bits, and gives bits back."""
    make, bits = at.terms.make, _bits(at.value)
    if at.flow.dataflow.is_unsigned(at.value):
        return make("floor", make("mul", _read_bits(at, 0), _read_bits(at, 1)), 1 << bits)
    product = make("mul", *(_same_bits(at, each, bits, unsigned=True) for each in at.operands()))
    return _same_bits(at, make("floor", product, 1 << bits), bits, unsigned=False)


def _absolute(at: Element) -> Term:
    term, make = read_signed(at, 0), at.terms.make
    return make("max", make("max", term, make("sub", 0, term)), 0)


def _compare(at: Element) -> Term:
    predicate = at.op.integer("predicate")  # eq, ne; then lt, le, gt, ge, signed and unsigned.
    is_order = predicate >= 2
    unsigned = predicate >= 6 if is_order else any(map(at.flow.dataflow.is_unsigned, at.op.operands))
    a, b = ((_read_bits if unsigned else read_signed)(at, position) for position in (0, 1))
    if is_order:
        test = at.terms.make("lt", *((a, b) if (predicate - 2) % 4 in (0, 3) else (b, a)))
    else:
        test = at.terms.make("eq", a, b)
    return at.terms.negation(test) if predicate % 2 else test


def _cast_sign(at: Element) -> Term:
    """Between two integer types of one width. `tt.bitcast` is the user's own `bitcast=True`."""
    term, bits = at.operand(0), _bits(at.value)
    if bits > 1 and (at.op.name == "tt.bitcast" or bits < _NARROWEST_OFFSET):
        return _same_bits(at, term, bits, at.flow.dataflow.is_unsigned(at.value))
    return term


def _cast_bits(at: Element) -> Term:
    source, result = at.op.operands[0], at.value
    if integer_bits(source) and integer_bits(result):
        return _cast_sign(at)
    if "!tt.ptr" in source.type and "!tt.ptr" in result.type:
        return at.operand(0)
    return at.unknown(ResultOf(at.op.name), at.operand(0).wraps)


def constant(at: Element) -> Term | None:
    found = re.match(r"(?:dense<)?(-?\d+|true|false)\b(?![.x])", at.op.get("value"))
    if found is None:
        return None
    number, bits = int({"true": "1", "false": "0"}.get(found[1], found[1])), _bits(at.value)
    is_unsigned = bits == 1 or at.flow.dataflow.is_unsigned(at.value)  # The IR prints all constants as signed.
    return at.terms.constant(number % (1 << bits) if is_unsigned else number)


def _program_id(at: Element) -> Term:
    axis = at.op.integer("axis")
    return at.terms.leaf("variable", ("program", axis), 0, at.flow.setting.grid[axis] - 1)


_SIGNLESS = {"addi": "add", "subi": "sub", "muli": "mul", "andi": "and", "ori": "or", "xori": "xor"}
_WITH_SIGN = ("div", "rem", "min", "max")
HANDLERS: dict[str, Handler] = {
    **{f"arith.{op}": functools.partial(_signless, name) for op, name in _SIGNLESS.items()},
    **{f"arith.{name}si": functools.partial(_signed, name) for name in _WITH_SIGN},
    **{f"arith.{name}ui": functools.partial(_unsigned, name) for name in _WITH_SIGN},
    "arith.shli": functools.partial(_shift, "mul"),
    "arith.shrsi": functools.partial(_shift, "floor"),
    "arith.shrui": functools.partial(_shift, "floor"),
    "arith.cmpi": _compare,
    "arith.extsi": lambda at: read_signed(at, 0),
    "arith.extui": lambda at: read_unsigned(at, 0),
    "arith.trunci": lambda at: at.operand(0),
    "arith.bitcast": _cast_bits,
    "tt.bitcast": _cast_bits,
    "tt.mulhiui": _high_product,
    "math.absi": _absolute,
    "tt.get_program_id": _program_id,
    "tt.get_num_programs": lambda at: at.terms.constant(at.flow.setting.grid[at.op.integer("axis")]),
    "tt.make_range": lambda at: at.terms.make("add", at.index[0], at.op.integer("start")),
}
