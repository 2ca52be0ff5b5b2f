"""Reductions in a loop that `tritongpu-optimize-thread-locality` would move out of it, though that is not valid.

The pass leaves each thread its own partial result until the loop ends. That holds only if the loop does nothing with
its total but combine it with the reduction, by the reduction's own op. It checks none of this. It does want a load as
the reduction's operand, so a conversion that changes nothing keeps it away, and a later pass drops that.
"""

from __future__ import annotations

from collections.abc import Iterator

from passlab.ir.tree import Op, Value, users
from passlab.ir.types import shaped
from passlab.layout import Blocked
from passlab.model.defects import Trigger
from passlab.patches.patch import Defect, Patch, convert_operand, encoding_of, made_by, releases

_COMBINERS = tuple(f"arith.{name}" for name in ("addf", "mulf", "maximumf", "maxnumf", "minimumf", "minnumf"))
Users = dict[Value, list[Op]]


def find(module: Op, release: tuple[int, ...]) -> Iterator[Defect]:
    used = users(module)
    for loop in (op for op in module.walk() if op.name == "scf.for"):
        for op in loop.body.ops:
            if (update := _update_with(op, used)) and _goes_wrong(op, update, loop, used, release):
                yield Defect(op, Trigger.REDUCTION_CANNOT_LEAVE_LOOP)


def _update_with(op: Op, used: Users) -> Op | None:
    """The one reader of a reduction that the pass would consider."""
    if op.name != "tt.reduce" or len(op.body.ops) != 2 or op.body.ops[0].name not in _COMBINERS:
        return None
    source, axis = op.operands[0], op.integer("axis")
    if not made_by(source, "tt.load") or axis == 0 or axis != len(shaped(source.type).shape) - 1:
        return None
    layout, readers = encoding_of(source), used.get(op.results[0], [])
    if not isinstance(layout, Blocked) or len(readers) != 1:
        return None
    threads = layout.threads_per_warp[axis] * layout.warps_per_cta[axis]
    if layout.size_per_thread[axis] == 1 and shaped(source.type).shape[axis] <= threads:
        return None
    return readers[0]


def _goes_wrong(op: Op, update: Op, loop: Op, used: Users, release: tuple[int, ...]) -> bool:
    takers, end = [user for each in update.results for user in used.get(each, [])], loop.body.ops[-1]
    if takers != [end]:  # Before 3.9, the end of a branch or of an inner loop passes for this loop's.
        return release < (3, 9) and [each.name for each in takers] == ["scf.yield"]
    position = next(at for at, each in enumerate(end.operands) if each in update.results)
    if not made_by(loop.operands[3 + position], "arith.constant"):
        return False
    total = loop.body.arguments[1 + position]
    is_plain = update.name == op.body.ops[0].name and used.get(total) == [update]
    return not is_plain or len(used.get(loop.results[position], [])) != 1


def mend(module: Op, op: Op) -> None:
    convert_operand(module, op, 0, shaped(op.operands[0].type).layout or "")


_SIGN = r"tt\.reduce\b"
PATCH = Patch(
    "loop-reduction",
    releases((3, 0), (3, 9)),
    "tritongpu-optimize-thread-locality",
    _SIGN,
    find,
    mend,
    is_precaution=True,
)
