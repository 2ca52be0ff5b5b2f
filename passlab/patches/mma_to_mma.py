"""Conversions between two MMA layouts on Hopper, which go through a blocked layout instead."""

from __future__ import annotations

import math
from collections.abc import Iterator

from passlab.ir.tree import Op
from passlab.ir.types import shaped
from passlab.layout import Mma
from passlab.model.defects import MmaToMma
from passlab.patches.patch import LOWERING, Defect, Patch, convert_operand, encoding_of, plain_layout


def find(module: Op, release: tuple[int, ...]) -> Iterator[Defect]:
    for op in (op for op in module.walk() if op.kind == "ttg.convert_layout"):
        ends = (op.operands[0], op.results[0])
        if not all((shaped(each.type).layout or "").startswith("#triton_gpu.nvidia_mma<") for each in ends):
            continue
        source, destination = map(encoding_of, ends)
        assert isinstance(source, Mma) and isinstance(destination, Mma)
        # With all warps on rows nothing leaves its thread, and the release knows that.
        in_place = all(each.version == 3 and each.warps_per_cta[1] == 1 for each in (source, destination))
        if source.version == 3 and not in_place:
            yield Defect(op, MmaToMma(str(source), str(destination)))


def mend(module: Op, op: Op) -> None:
    source = encoding_of(op.operands[0])
    assert isinstance(source, Mma)
    convert_operand(module, op, 0, plain_layout(op.operands[0], math.prod(source.warps_per_cta)))


PATCH = Patch("mma-to-mma", ((3, 0), (3, 1)), LOWERING, r"convert_layout .*#mma\d*> -> .*#mma\d*>", find, mend)
