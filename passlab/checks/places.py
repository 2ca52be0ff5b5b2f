"""The ops of a kernel that the rules ask about, each with the calls, branches and loops that lead to it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from passlab.checks.dataflow import LOOPS, Dataflow, integer_bits, is_address
from passlab.checks.handlers import HANDLERS
from passlab.checks.memory_ops import block_of
from passlab.ir.tree import Block, Op

HINT_ATTRIBUTES = ("tt.divisibility", "tt.contiguity", "tt.constancy")
UNFOLLOWED = "access"  # The kind of one that is not modelled.
_ACCESS = re.compile(r"tt\.(?:(load|store|atomic)(?:_rmw|_cas)?|(?:experimental_)?descriptor_(load|store|reduce))")
_TOUCH_NOTHING = re.compile(
    r"(scf|cf)\..*|tt\.(print|.*return|reinterpret_tensor_descriptor)|.*warp_(specialize|yield).*"
)


@dataclass(frozen=True, eq=False)
class Scope:
    """A block, and the op in the scope around it that leads there: a call, a branch or a loop."""

    block: Block
    op: Op | None = None  # None for the kernel's own blocks.
    outer: Scope | None = None
    callers: tuple[Op, ...] = ()  # The innermost first.
    hidden_by: Op | None = None  # An op around it whose regions are not followed.


@dataclass(frozen=True, eq=False)
class Place:
    op: Op
    scope: Scope
    kind: str | None  # Of an access: load, store, atomic, reduce or UNFOLLOWED. None for a hint.

    @property
    def not_modelled(self) -> Op | None:
        return self.scope.hidden_by or (self.op if self.kind == UNFOLLOWED else None)


def places_of(dataflow: Dataflow) -> list[Place]:
    return [place for block in dataflow.kernel.blocks for place in _within(dataflow, Scope(block))]


def _within(dataflow: Dataflow, scope: Scope) -> Iterator[Place]:
    for op in scope.block.ops:
        kind = _kind_of_access(op)
        if kind and (kind != "load" or op.results[0] in dataflow.live):
            yield Place(op, scope, kind)
        if op.name in ("llvm.intr.assume", "tt.make_tensor_descriptor") or any(map(op.has, HINT_ATTRIBUTES)):
            yield Place(op, scope, None)
        if op.name == "tt.call":
            inner = [
                Scope(each, op, scope, (op, *scope.callers), scope.hidden_by) for each in dataflow.callee(op).blocks
            ]
        else:
            hidden_by = scope.hidden_by or (None if op.name in ("scf.if", *LOOPS) else op)
            inner = [Scope(each, op, scope, scope.callers, hidden_by) for each in op.blocks]
        for each in inner:
            yield from _within(dataflow, each)


def _kind_of_access(op: Op) -> str | None:
    """Any op that is given an address counts as an access, unless it is known not to be one."""
    if found := _ACCESS.fullmatch(op.name):
        return found[1] or (found[2] if block_of(op) else UNFOLLOWED)
    if op.kind in HANDLERS or _TOUCH_NOTHING.fullmatch(op.name):
        return None
    has_address_syntax = "[" in op.get("asm_string")
    is_impure_call = op.get("pure") == "false" and 64 in map(integer_bits, op.operands)
    return UNFOLLOWED if has_address_syntax or is_impure_call or any(map(is_address, op.operands)) else None
