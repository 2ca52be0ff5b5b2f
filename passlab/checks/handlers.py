"""All the ops that the analysis follows, by name."""

from __future__ import annotations

from passlab.checks import branches, float_ops, integer_ops, loops, memory_ops, reductions, tensor_ops
from passlab.checks.dataflow import integer_bits
from passlab.checks.symbolic import OTHER_OP, Element, Handler
from passlab.checks.terms import Term


def _constant(at: Element) -> Term | None:
    return integer_ops.constant(at) if integer_bits(at.value) else float_ops.constant(at)


HANDLERS: dict[str, Handler] = {
    **integer_ops.HANDLERS,
    **float_ops.HANDLERS,
    **tensor_ops.HANDLERS,
    **memory_ops.HANDLERS,
    **reductions.HANDLERS,
    **branches.HANDLERS,
    **loops.HANDLERS,
    "arith.constant": _constant,
    OTHER_OP: float_ops.other_op,
}
