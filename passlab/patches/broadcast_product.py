"""Sums of `a[:, :, None] * b[None, :, :]` that `triton-combine` would turn into a dot, though they are none.

It gives the dot an f32 accumulator whatever the type, which fails for any other. Up to 3.7 it does not ask along which
axis the sum runs either, nor whether it is as long as an instruction. It matches only that order of the factors, so the
repair swaps them.
"""

from __future__ import annotations

from collections.abc import Iterator

from passlab.ir.tree import Op, Value
from passlab.ir.types import shaped
from passlab.model.defects import Trigger
from passlab.patches.patch import Defect, Patch, made_by, releases

_LEAST_SIDE, _LEAST_DEPTH = 16, 8


def find(module: Op, release: tuple[int, ...]) -> Iterator[Defect]:
    found: dict[Op, Trigger] = {}  # Two sums can share a product, which must be swapped once.
    for op in module.walk():
        if op.name != "tt.reduce" or [each.name for each in op.body.ops[:-1]] != ["arith.addf"]:
            continue
        product, kind = made_by(op.operands[0], "arith.mulf"), shaped(op.operands[0].type)
        if not product or len(kind.shape) < 3 or min(kind.shape[0], kind.shape[2]) < _LEAST_SIDE:
            continue
        if kind.element == "f64" or not all(map(_is_broadcast_along, product.operands, (2, 0))):
            continue
        is_a_dot = len(kind.shape) == 3 and op.integer("axis") == 1
        if is_a_dot and kind.element != "f32":
            found[product] = Trigger.DOT_WITH_WRONG_ACCUMULATOR
        elif not is_a_dot and release < (3, 8):
            found[product] = Trigger.SUM_IS_NO_DOT
        elif kind.shape[1] < _LEAST_DEPTH and release < (3, 8):
            found[product] = Trigger.DOT_TOO_SHALLOW
    return (Defect(product, trigger) for product, trigger in found.items())


def _is_broadcast_along(factor: Value, axis: int) -> bool:
    broadcast = made_by(factor, "tt.broadcast")
    return broadcast is not None and shaped(broadcast.operands[0].type).shape[axis] == 1


def mend(module: Op, op: Op) -> None:
    op.operands.reverse()


_SIGN = r"tt\.reduce\b"
PATCH = Patch("broadcast-product", releases((3, 0), (3, 9)), "triton-combine", _SIGN, find, mend, is_precaution=True)
