"""Values that a flattened outer loop carries, which `tritongpu-fuse-nested-loops` would update too early.

In the fused loop, the code after the inner loop runs under a condition, and so the values that it makes change once
for each outer iteration. Any other value that the outer loop yields changes at every step. The repair yields it through
a select at the loop's end, whose condition is constant. The loop is still flattened, and the select then folds.

An inner value that starts as the outer counter gets such a select too, since the pass would use the counter too early.
"""

from __future__ import annotations

from collections.abc import Iterator

from passlab.ir import edits
from passlab.ir.tree import Op, Value, users
from passlab.model.defects import Trigger
from passlab.patches.patch import Defect, Patch, releases

_PURE = ("arith.", "math.", "tt.addptr", "tt.splat", "tt.broadcast", "tt.expand_dims", "ttg.convert_layout")


def find(module: Op, release: tuple[int, ...]) -> Iterator[Defect]:
    for op in module.walk():
        if not (inner := _inner_loop(op)):
            continue
        if _mishandled(op, inner, may_yield_twice=release >= (3, 9)):
            yield Defect(op, Trigger.UPDATED_BEFORE_INNER_LOOP_ENDS)
        elif op.body.arguments[0] in inner.operands[3:]:
            yield Defect(op, Trigger.STARTS_AS_OUTER_COUNTER)


def _inner_loop(outer: Op) -> Op | None:
    """Of a nest that the pass fuses."""
    if outer.name != "scf.for" or not outer.has("tt.flatten"):
        return None
    nested = [op for op in outer.walk() if op.name == "scf.for" and op is not outer]
    return nested[0] if len(nested) == 1 and nested[0] in outer.body.ops else None


def _mishandled(outer: Op, inner: Op, may_yield_twice: bool = False) -> list[int]:
    """Positions among its results."""
    used, carried, end = users(outer), outer.body.arguments[1:], outer.body.ops[-1]
    epilogue = _epilogue(outer, inner, used)
    late = epilogue | set(inner.walk()) - {inner}
    found = []
    for position, (old, new) in enumerate(zip(carried, end.operands)):
        if new.owner in epilogue and _varies(new, outer):
            found += [position] * (end.operands.count(new) > 1 and not may_yield_twice)
        elif new is not old and (new in carried or any(user in late for user in used.get(old, []))):
            found.append(position)
    return found


def _epilogue(outer: Op, inner: Op, used: dict[Value, list[Op]]) -> set[Op]:
    """With the ops that the pass sinks there, since nothing earlier uses them."""
    at = outer.body.ops.index(inner)
    ops = {each for op in outer.body.ops[at + 1 :] for each in op.walk()}
    for op in reversed(outer.body.ops[:at]):
        if op.name.startswith(_PURE) and all(user in ops for each in op.results for user in used.get(each, [])):
            ops.add(op)
    return ops


def _varies(value: Value, loop: Op) -> bool:
    """What does not is hoisted first."""
    varying = set(loop.body.arguments)
    for op in loop.body.ops:
        if not op.name.startswith(_PURE) or varying.intersection(op.operands):
            varying.update(op.results)
    return value in varying


def mend(module: Op, op: Op) -> None:
    inner, always = _inner_loop(op), edits.constant("i1", 1)
    assert inner and always
    counter, *carried = op.body.arguments
    edits.insert_before(module, op, always)
    selects = [(op.body.ops[-1], position, carried[position]) for position in _mishandled(op, inner)]
    selects += [(inner, at, counter) for at, value in enumerate(inner.operands) if at >= 3 and value is counter]
    for user, at, other in selects:
        select = Op.make("arith.select", [always.results[0], user.operands[at], other], [other.type], user.loc)
        edits.insert_before(op, user, select)
        user.operands[at] = select.results[0]


PATCH = Patch(
    "flattened-loop",
    releases((3, 3), (3, 9)),
    "tritongpu-fuse-nested-loops",
    r"tt\.flatten",
    find,
    mend,
    is_precaution=True,
)
