"""Ops that move elements about, whatever their type."""

from __future__ import annotations

import math

from passlab.checks.symbolic import Element, Handler, Summary
from passlab.checks.terms import Term
from passlab.ir.tree import may_reorder
from passlab.ir.types import shaped
from passlab.model.questions import ResultOf


def _source_shape(at: Element) -> tuple[int, ...]:
    return shaped(at.op.operands[0].type).shape


def _select(at: Element) -> Term:
    test = at.operand(0, at.index if _source_shape(at) else ())
    return at.terms.make("select", test, at.operand(1), at.operand(2))


def _expand_dims(at: Element) -> Term:
    axis = at.op.integer("axis")
    return at.operand(0, at.index[:axis] + at.index[axis + 1 :])


def _broadcast(at: Element) -> Term:
    return at.operand(0, tuple(each if side > 1 else at.terms.false for each, side in zip(at.index, _source_shape(at))))


def _transpose(at: Element) -> Term:
    order = at.op.integers("order")
    return at.operand(0, tuple(at.index[order.index(axis)] for axis in range(len(order))))


def _reshape(at: Element) -> Term:
    return _in_any_order(at) if may_reorder(at.op) else reshaped_in_order(at)


def reshaped_in_order(at: Element) -> Term:
    make, old, flat = at.terms.make, _source_shape(at), at.terms.false
    for each, side in zip(at.index, shaped(at.value.type).shape):
        flat = make("add", make("mul", flat, side), each)
    parts = (make("rem", make("div", flat, math.prod(old[axis + 1 :])), side) for axis, side in enumerate(old))
    return at.operand(0, tuple(parts))


def _in_any_order(at: Element) -> Term:
    summary = Summary.of(*(at.flow.anywhere(each, at.frame) for each in at.op.operands))
    return at.flow.summarised(at.value, ResultOf(at.op.name), summary)


def _join(at: Element) -> Term:
    return at.flow.pick(at.index[-1], [at.operand(position, at.index[:-1]) for position in (0, 1)])


def _gather(at: Element) -> Term:
    axis, position = at.op.integer("axis"), at.operand(1)
    term = at.operand(0, (*at.index[:axis], position, *at.index[axis + 1 :]))
    return at.flow.chosen_by([position], term, at.value)


def _histogram(at: Element) -> Term:
    return at.unknown(ResultOf(at.op.name), at.any_operand_wraps(), (0, math.prod(_source_shape(at))))


HANDLERS: dict[str, Handler] = {
    "arith.select": _select,
    "tt.splat": lambda at: at.operand(0, ()),
    "tt.unsplat": lambda at: at.operand(0, (at.terms.false,) * len(_source_shape(at))),
    "tt.expand_dims": _expand_dims,
    "tt.broadcast": _broadcast,
    "tt.trans": _transpose,
    "tt.reshape": _reshape,
    "tt.cat": _in_any_order,
    "tt.join": _join,
    "tt.split": lambda at: at.operand(0, (*at.index, at.terms.constant(at.position))),
    "tt.gather": _gather,
    "tt.histogram": _histogram,
    **dict.fromkeys(("ttg.convert_layout", "gluon.set_auto_layout"), lambda at: at.operand(0)),
    **dict.fromkeys(("ub.poison", "llvm.mlir.undef"), lambda at: at.unknown(ResultOf(at.op.name), wraps=False)),
}
