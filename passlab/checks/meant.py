"""Tells the wraps that a kernel may rely on, as one that unpacks or hashes does. Widening those would break it.

Only its author knows, so such a wrap is no finding, and what it reaches is not proved either.
"""

from __future__ import annotations

from passlab.checks.dataflow import Dataflow, unspread
from passlab.checks.kernel import Access, Kernel
from passlab.checks.memory_ops import argument_of
from passlab.checks.operations import Site
from passlab.checks.out_of_bounds import allocation, outside
from passlab.checks.search import Way, Witness, find
from passlab.checks.terms import Term, cone
from passlab.ir.tree import Op, Value

_RIGHT_SHIFTS = frozenset(("arith.shrsi", "arith.shrui"))
_MIXING = _RIGHT_SHIFTS | {"arith.xori", "arith.remsi", "arith.remui"}
_LEAST_MULTIPLIER = 1 << 16  # Of a hash.
_INT32_REACH = 1 << 31  # In elements. A wrapped offset may stay within a larger tensor by mere chance.


def may_be_meant(kernel: Kernel, access: Access, site: Site) -> bool:
    """With that wrap alone the access is not seen to leave its tensor; and it does without, or the op is an idiom."""
    if (name := argument_of(access.address)) is None:
        return False
    terms, allowed = kernel.terms, allocation(kernel, access, name)
    strays = terms.both(access.happens, outside(terms, access.address, allowed))
    involved = cone([strays])
    wrapping = {term for term in involved if term.op == "fit" and term.info == site}

    def is_seen(condition: Term) -> bool:
        return isinstance(find(condition, kernel.budget, Way.ENUMERATE), Witness)

    is_easily_left = (allowed[1] - allowed[0]) // access.width < _INT32_REACH
    if not (_is_idiom(kernel.flow.dataflow, site.op) or (is_easily_left and is_seen(strays.plain))):
        return False
    return not is_seen(terms.on_machine(involved, wrapping)[strays])


def _is_idiom(dataflow: Dataflow, op: Op) -> bool:
    if not op.results:
        return False
    users = dataflow.users(op.results[0])
    first = op.operands[0] if op.operands else op.results[0]
    match op.name:
        case "arith.trunci":  # A field of a word: (word >> 8).to(tl.uint8), or the low half beside word >> 32.
            is_shifted = _made_by(first) in _RIGHT_SHIFTS
            word = first.owner.operands[0] if is_shifted and isinstance(first.owner, Op) else first
            has_fields = any(each.name in _RIGHT_SHIFTS for each in dataflow.users(word))
            return has_fields and _made_by(unspread(word)) not in ("arith.addi", "arith.muli")
        case "arith.shli":  # (word << 28) >> 28, or state ^ (state << 13).
            return all(each.name in (*_RIGHT_SHIFTS, "arith.xori") for each in users)
        case "arith.subi" | "arith.addi":  # bits & (bits - 1), or bits & -bits.
            return all(each.name == "arith.andi" and set(each.operands) & set(op.operands) for each in users)
        case "arith.muli":
            return any(map(_is_multiplier, op.operands)) and _is_mixed(dataflow, op.results[0])
    return False


def _made_by(value: Value) -> str:
    return value.owner.name if isinstance(value.owner, Op) else ""


def _is_multiplier(value: Value) -> bool:
    """A large odd constant."""
    owner = unspread(value).owner
    if not (isinstance(owner, Op) and owner.name == "arith.constant"):
        return False
    number = int(owner.get("value").removeprefix("dense<").partition(" ")[0].rstrip(">"))
    return number % 2 == 1 and abs(number) > _LEAST_MULTIPLIER


def _is_mixed(dataflow: Dataflow, product: Value) -> bool:
    """Its bits go on, perhaps after an addition, into a remainder, a right shift or an exclusive or."""
    return any(
        each.name in _MIXING or (each.name == "arith.addi" and _is_mixed(dataflow, each.results[0]))
        for each in dataflow.users(product)
    )
