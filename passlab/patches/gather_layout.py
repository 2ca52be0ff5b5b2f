"""Gathers to which `tritongpu-optimize-thread-locality` would give a layout that fails its own assertion.

It sizes the layout for the source alone, and puts the warps that are left over along the gather's axis. They hold
copies, unless the indices are longer than the source. The repair marks the layout as chosen, and the gather then
goes through shared memory.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from passlab.ir.tree import Op
from passlab.ir.types import shaped
from passlab.model.defects import Trigger
from passlab.patches.patch import Defect, Patch, encoding_of, releases


def find(module: Op, release: tuple[int, ...]) -> Iterator[Defect]:
    for op in module.walk():
        if op.name != "tt.gather" or op.has("efficient_layout"):
            continue
        (source, indices), axis = (shaped(each.type).shape for each in op.operands), op.integer("axis")
        sizes = encoding_of(op.operands[0]).to_linear(source).in_dims
        if len(source) == 1 or sizes["block"] > 1:  # In a cluster, the way through shared memory is wrong too.
            continue
        columns, lanes = math.prod(source) // source[axis], max(sizes["lane"] // source[axis], 1)
        has_spare_warps = sizes["warp"] > max(columns // lanes, 1)
        if has_spare_warps and indices[axis] > source[axis] * max(lanes // columns, 1):
            yield Defect(op, Trigger.GATHER_SPANS_WARPS)


def mend(module: Op, op: Op) -> None:
    op.properties["efficient_layout"] = None


_PASS = "tritongpu-optimize-thread-locality"
PATCH = Patch("gather-layout", releases((3, 3), (3, 8)), _PASS, r"tt\.gather", find, mend, is_precaution=True)
