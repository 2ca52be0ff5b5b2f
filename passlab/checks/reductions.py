"""Reductions and scans, by their own combining code, so that a user's is treated as `tl.sum` is."""

from __future__ import annotations

from collections.abc import Sequence

from passlab.checks.dataflow import integer_bits
from passlab.checks.operations import UNBOUNDED
from passlab.checks.symbolic import Element, Frame, Handler, Index, Summary
from passlab.checks.tensor_ops import reshaped_in_order
from passlab.checks.terms import Term
from passlab.ir.tree import Op
from passlab.ir.types import shaped
from passlab.model.questions import Untracked

_LONGEST_UNROLLED = {"tt.reduce": 4096, "tt.scan": 256}


def _fold(at: Element) -> Term:
    axis = at.op.integer("axis")
    length = shaped(at.op.operands[0].type).shape[axis]
    if not (at.flow.unrolls and length <= _LONGEST_UNROLLED[at.op.name] and all(map(integer_bits, at.op.operands))):
        return at.flow.summarised(at.value, Untracked.REDUCTION, _summaries(at, length)[at.position])
    if at.op.name == "tt.reduce":
        return _prefixes(at, at.index[:axis], at.index[axis:], range(length))[-1][at.position]
    backwards = at.op.get("reverse") == "true"
    order = range(length)[::-1] if backwards else range(length)
    prefixes = [each[at.position] for each in _prefixes(at, at.index[:axis], at.index[axis + 1 :], order)]
    return at.flow.pick(at.index[axis], prefixes[::-1] if backwards else prefixes)


def _combine(at: Element, left: Sequence[Term], right: Sequence[Term]) -> list[Term]:
    frame = Frame(at.frame, at.op, (at.op, *at.frame.callers))
    frame.known.update({(value, ()): term for value, term in zip(at.op.body.arguments, (*left, *right))})
    return [at.flow.pull(each, (), frame) for each in at.op.body.ops[-1].operands]


def _prefixes(at: Element, before: Index, after: Index, order: range) -> list[list[Term]]:
    """The combining code is associative, so any order gives what the GPU's does."""
    key = (at.op, before, after)
    if key not in at.frame.inner:
        prefixes: list[list[Term]] = []
        for position in order:
            index = (*before, at.terms.constant(position), *after)
            elements = _elements(at, index)
            prefixes.append(_combine(at, prefixes[-1], elements) if prefixes else elements)
        at.frame.inner[key] = prefixes
    return at.frame.inner[key]


def _elements(at: Element, index: Index) -> list[Term]:
    """`tl.sum(x)` first flattens x in an unspecified order, which is nothing to a reduction of all of it."""
    source = at.op.operands[0]
    reduces_all = at.op.name == "tt.reduce" and len(at.op.operands) == len(index) == 1
    if reduces_all and isinstance(source.owner, Op) and source.owner.name == "tt.reshape":
        return [reshaped_in_order(Element(at.flow, source.owner, source, index, at.frame))]
    return [at.flow.pull(each, index, at.frame) for each in at.op.operands]


def _summaries(at: Element, length: int) -> list[Summary]:
    """After k rounds they hold for any combination of up to 2**k elements. That of floats depends on the order."""
    if at.op not in at.frame.inner:
        flow, sources = at.flow, at.op.operands
        found = [Summary.of(flow.anywhere(each, at.frame)) for each in sources]
        found = [each if integer_bits(value) else Summary(UNBOUNDED, each.wraps) for value, each in zip(sources, found)]
        for _ in range((length - 1).bit_length()):
            left, right = (
                [flow.summarised(value, Untracked.REDUCTION, each) for value, each in zip(sources, found)]
                for _ in range(2)
            )
            earlier, found = found, [each | Summary.of(term) for each, term in zip(found, _combine(at, left, right))]
            if found == earlier:
                break
        at.frame.inner[at.op] = found
    return at.frame.inner[at.op]


HANDLERS: dict[str, Handler] = dict.fromkeys(_LONGEST_UNROLLED, _fold)
