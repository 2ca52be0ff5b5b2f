"""Casts from one fp8 type to another, which the lowering lacks. They go through f16, which holds both exactly."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from passlab.ir import edits
from passlab.ir.tree import Op
from passlab.ir.types import shaped
from passlab.model.defects import Trigger
from passlab.patches.patch import LOWERING, Defect, Patch, is_for_nvidia, releases

_TO_NEAREST_EVEN = "1 : i32"


def find(module: Op, release: tuple[int, ...]) -> Iterator[Defect]:
    for op in module.walk() if is_for_nvidia(module) else ():
        ends = (*op.operands, *op.results)
        if op.name == "tt.fp_to_fp" and all(shaped(each.type).element.startswith("f8") for each in ends):
            yield Defect(op, Trigger.CAST_BETWEEN_FP8_TYPES)


def mend(module: Op, op: Op) -> None:
    half = str(dataclasses.replace(shaped(op.operands[0].type), element="f16"))
    widening = Op.make("tt.fp_to_fp", op.operands[:], [half], op.loc)
    edits.insert_before(module, op, widening)
    op.operands = widening.results[:]
    op.properties["rounding"] = op.get("rounding", _TO_NEAREST_EVEN)


PATCH = Patch(
    "fp8-cast", releases((3, 0), (3, 9)), LOWERING, r"tt\.fp_to_fp .*f8E.* -> .*f8E", find, mend, is_precaution=True
)
