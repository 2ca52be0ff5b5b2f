"""Which ops of unoptimised IR matter. A load whose value is never used is dropped by the compiler, so never happens."""

from __future__ import annotations

from passlab.ir.edits import is_terminator
from passlab.ir.tree import Op, Value

_EFFECTS = ("store", "atomic", "print", "assert", "assume", "scatter", "descriptor_reduce", "call", "async", "barrier")


def live_values(module: Op) -> set[Value]:
    """Generous: all that a loop carries or a function returns counts as used."""
    waiting = [
        operand
        for op in module.walk()
        if is_terminator(op) or op.name.startswith("scf.") or any(word in op.name for word in _EFFECTS)
        for operand in op.operands
    ]
    live: set[Value] = set()
    while waiting:
        value = waiting.pop()
        if value not in live:
            live.add(value)
            waiting += value.owner.operands if isinstance(value.owner, Op) else ()
    return live
