"""Reshapes that the compiler may reorder."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from passlab.ir.tree import Op, Value, may_reorder, users


def ignore_order(ops: Iterable[Op]) -> bool:
    """A second operand, such as the indices of an argmax or a mask, is paired with the first by position."""
    return all(op.name in ("tt.reduce", "tt.histogram") and len(op.operands) == 1 for op in ops)


def unpairs_operands(module: Op) -> bool:
    """Whether a reduction or a histogram pairs a tensor that may be reordered with another.

    A pass that has chosen the order marks its reshape as `efficient_layout`.
    """
    used = users(module)
    loose = (op for op in module.walk() if may_reorder(op) and not op.has("efficient_layout"))
    takers = (taker for op in loose for taker in _past_conversions(op, used))
    return any(taker.name in ("tt.reduce", "tt.histogram") and len(taker.operands) > 1 for taker in takers)


def _past_conversions(op: Op, used: Mapping[Value, Sequence[Op]]) -> Iterator[Op]:
    for user in used.get(op.results[0], ()):
        yield from _past_conversions(user, used) if user.name == "ttg.convert_layout" else [user]
