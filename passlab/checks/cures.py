"""What to change so that an op no longer wraps."""

from __future__ import annotations

import functools
import re

from passlab.checks.dataflow import LOOPS, Dataflow, integer_bits, unspread
from passlab.checks.operations import Site
from passlab.ir.tree import Block, Value
from passlab.model.findings import Expression
from passlab.model.violations import Advice, Cure, Rewrite, WidenVariable

_BY_OP = {
    "arith.trunci": Advice.DROP_THE_NARROWING,
    "tt.addptr": Advice.WIDEN_THE_UNSIGNED_OFFSET,
    **dict.fromkeys(LOOPS, Advice.WIDEN_THE_LOOP),
}


def cure_for(flow: Dataflow, site: Site, expression: Expression) -> Cure:
    if site.op.name in _BY_OP:
        return _BY_OP[site.op.name]
    if site.saturates:
        return Advice.WIDEN_THE_CONVERSION
    if site.op.name in ("arith.bitcast", "arith.extsi", "arith.extui"):
        return Advice.SKIP_THE_UNSIGNED_TYPE
    if site.bits == 64:
        return Advice.NO_WIDER_TYPE
    left, sign, right = expression.parts or ("", "", "")
    if sign.endswith("="):
        return WidenVariable(left)
    # Constants and arguments equal to 1 have no `.to`, so it is the operand that varies that is cast.
    varies = [not _is_fixed(operand) for operand in site.op.operands]
    if not sign or len(varies) != 2:
        return Advice.WIDEN_THE_OPERANDS
    sides = [left, right]
    chosen = int(varies == [False, True])
    operand = sides[chosen] if _is_one_piece(sides[chosen]) else f"({sides[chosen]})"
    sides[chosen] = f"{operand}.to(tl.int64)" if any(varies) else f"tl.cast({sides[chosen]}, tl.int64)"
    return Rewrite(f"{sides[0]} {sign} {sides[1]}", _meets_other_values(flow, site.op.results[0]))


@functools.lru_cache(maxsize=1024)
def _is_fixed(value: Value) -> bool:
    """Whether it is made of constants and arguments alone."""
    owner = unspread(value).owner
    if isinstance(owner, Block):
        return bool(owner.ops) and owner.ops[-1].name != "scf.yield"
    return owner is not None and owner.name.startswith("arith.") and all(map(_is_fixed, owner.operands))


def _meets_other_values(flow: Dataflow, widened: Value) -> bool:
    """Triton refuses a variable whose type differs between trips of a loop, or between branches."""
    seen, waiting = {widened}, [widened]
    while waiting:
        for user in flow.users(waiting.pop()):
            if user.name == "scf.yield":
                return True
            if user.name.startswith("arith."):
                follow = [each for each in user.results if integer_bits(each) == integer_bits(widened)]
                waiting += [each for each in follow if each not in seen]
                seen.update(follow)
    return False


def _is_one_piece(text: str) -> bool:
    if not re.fullmatch(r"[\w.]+(\(.*\)|\[.*\])?|\(.*\)", text):
        return False
    while (shorter := re.sub(r"\([^()]*\)|\[[^\[\]]*\]", "", text)) != text:
        text = shorter
    return " " not in text
