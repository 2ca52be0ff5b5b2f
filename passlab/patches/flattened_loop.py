"""Values that a flattened outer loop carries, which `tritongpu-fuse-nested-loops` would update too early.

In the fused loop, the code after the inner loop runs under a condition, and so the values that it makes change once
for each outer iteration. Any other value that the outer loop yields changes at every step. The repair yields it through
a select at the loop's end, whose condition is constant. The loop is still flattened, and the select then folds.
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
        if op.name == "scf.for" and op.has("tt.flatten") and _mishandled(op, may_yield_twice=release >= (3, 9)):
            yield Defect(op, Trigger.UPDATED_BEFORE_INNER_LOOP_ENDS)


def _mishandled(outer: Op, may_yield_twice: bool = False) -> list[int]:
    """Positions among its results."""
    nested = [op for op in outer.walk() if op.name == "scf.for" and op is not outer]
    if len(nested) != 1 or nested[0] not in outer.body.ops:
        return []
    (inner,), used, carried, end = nested, users(outer), outer.body.arguments[1:], outer.body.ops[-1]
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
    end, always = op.body.ops[-1], edits.constant("i1", 1)
    assert always
    edits.insert_before(module, op, always)
    for position in _mishandled(op):
        old, new = op.body.arguments[1 + position], end.operands[position]
        select = Op.make("arith.select", [always.results[0], new, old], [new.type], end.loc)
        edits.insert_before(op, end, select)
        end.operands[position] = select.results[0]


PATCH = Patch(
    "flattened-loop",
    releases((3, 3), (3, 9)),
    "tritongpu-fuse-nested-loops",
    r"tt\.flatten",
    find,
    mend,
    is_precaution=True,
)
