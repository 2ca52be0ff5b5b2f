"""Calls, branches and early returns: a value that comes by one of several paths is a choice among them."""

from __future__ import annotations

import functools
import re

from passlab.checks.dataflow import passed_by, returns
from passlab.checks.float_ops import ONE
from passlab.checks.symbolic import BLOCK_ARGUMENT, Element, Frame, Handler, Symbolic
from passlab.checks.terms import Term
from passlab.ir.tree import Block, Op, Value
from passlab.model.questions import Untracked


def called(flow: Symbolic, call: Op, frame: Frame) -> Frame:
    if call not in frame.inner:
        function = flow.dataflow.callee(call)
        inner = frame.inner[call] = Frame(None, function, (call, *frame.callers))
        for name, value in zip(function.body.arguments, call.operands):
            inner.given[name] = functools.partial(flow.pull, value, frame=frame)
    return frame.inner[call]


def entered(flow: Symbolic, block: Block, frame: Frame) -> Term:
    """Whether a block of a function is reached from its start. Early returns make several blocks, with no cycles."""
    if block is flow.dataflow.parent[block].body:
        return flow.terms.true
    return flow.terms.any_of(*(condition for condition, _ in _edges_into(flow, block, frame)))


def _edges_into(flow: Symbolic, block: Block, frame: Frame) -> list[tuple[Term, list[Value]]]:
    if block not in frame.inner:
        edges = []
        for source in flow.dataflow.parent[block].regions[0]:
            jump = source.ops[-1]
            for side in (side for side, target in enumerate(jump.successors) if target is block):
                condition = entered(flow, source, frame)
                if jump.name == "cf.cond_br":
                    condition = flow.terms.both(condition, side_taken(flow, jump, side, frame))
                edges.append((condition, passed_by(jump, side)))
        frame.inner[block] = edges
    return frame.inner[block]


def side_taken(flow: Symbolic, branch: Op, side: int, frame: Frame) -> Term:
    test = flow.pull(branch.operands[0], (), frame)
    return flow.terms.negation(test) if side else test


def _choice(at: Element, options: list[tuple[Term, Value]], frame: Frame) -> Term | None:
    possible = [(condition, value) for condition, value in options if condition.either != (0, 0)]
    if not possible:
        return None
    result = at.flow.pull(possible[-1][1], at.index, frame)
    for condition, value in reversed(possible[:-1]):
        result = at.terms.make("select", condition, at.flow.pull(value, at.index, frame), result)
    return result


def _random_number(at: Element) -> Term:
    """Triton's generator wraps on purpose, so its numbers are changed only if its seed or offsets are."""
    is_uniform = re.search(r"\brand(4x)?__", at.op.get("callee"))
    return at.unknown(Untracked.RANDOM, at.any_operand_wraps(), (0, ONE) if is_uniform else None)


def _call(at: Element) -> Term | None:
    inner = called(at.flow, at.op, at.frame)
    if (defined := inner.owner.location) and defined.file.endswith("/triton/language/random.py"):
        return _random_number(at)
    ends = [(entered(at.flow, block, inner), block.ops[-1].operands[at.position]) for block in returns(inner.owner)]
    return _choice(at, ends, inner)


def _if(at: Element) -> Term | None:
    results = [block.ops[-1].operands[at.position] for block in at.op.blocks]
    return _choice(
        at, [(side_taken(at.flow, at.op, side, at.frame), each) for side, each in enumerate(results)], at.frame
    )


def _block_argument(at: Element) -> Term | None:
    block = at.value.owner
    assert isinstance(block, Block)
    if at.op.name == "scf.while":  # The body's arguments are what the condition passes on.
        return at.flow.pull(at.op.body.ops[-1].operands[1 + at.position], at.index, at.frame)
    edges = _edges_into(at.flow, block, at.frame)
    return _choice(at, [(condition, passed[at.position]) for condition, passed in edges], at.frame)


HANDLERS: dict[str, Handler] = {"tt.call": _call, "scf.if": _if, BLOCK_ARGUMENT: _block_argument}
