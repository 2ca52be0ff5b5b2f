"""The pipeliner's select, whose mask is left in the layout of the async copy.

The pass is allowed to run, and its invalid output is mended. So the loop stays pipelined, and exactly the selects that
are broken change; which those are depends on an axis analysis that no binding exposes.
"""

from __future__ import annotations

from collections.abc import Iterator

from passlab.ir.tree import Op
from passlab.ir.types import shaped
from passlab.model.defects import MaskInOtherLayout
from passlab.patches.patch import Defect, Patch, convert_operand, encoding_of


def find(module: Op, release: tuple[int, ...]) -> Iterator[Defect]:
    for op in (op for op in module.walk() if op.name == "arith.select"):
        if shaped(op.operands[0].type).layout not in (None, shaped(op.results[0].type).layout):
            mask, values = encoding_of(op.operands[0]), encoding_of(op.results[0])
            yield Defect(op, MaskInOtherLayout(str(mask), str(values)))


def mend(module: Op, op: Op) -> None:
    convert_operand(module, op, 0, shaped(op.results[0].type).layout or "")


PATCH = Patch("select-mask", ((3, 0), (3, 1), (3, 2)), "tritongpu-pipeline", r"tt\.load %\S+, %\S+, %", find, mend)
