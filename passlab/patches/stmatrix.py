"""Hopper accumulators stored to swizzled shared memory, where the release's `stmatrix` addressing cannot cope.

The tile goes through a blocked layout first, and is then stored with plain vector stores.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from passlab.ir.tree import Op
from passlab.ir.types import bit_width, shaped
from passlab.layout import LayoutError, Mma, NvmmaShared, legacy_stmatrix_addresses, stmatrix_addresses
from passlab.layout.tiling import shape_per_block
from passlab.model.defects import StmatrixAborts, StmatrixMisplaces, StmatrixNeed, StmatrixUnfit, Tile
from passlab.patches.patch import LOWERING, Defect, Patch, convert_operand, encoding_of, plain_layout


def find(module: Op, release: tuple[int, ...]) -> Iterator[Defect]:
    stores = ("ttg.local_alloc",) if release < (3, 3) else ("ttg.local_alloc", "ttg.local_store")
    for op in (op for op in module.walk() if op.kind in stores and op.operands):
        tile, memory = shaped(op.operands[0].type), [*op.results, *op.operands[1:]][0]
        if len(tile.shape) != 2 or bit_width(tile.element) != 16 or ".nvidia_mma<" not in (tile.layout or "")[:24]:
            continue
        mma, shared = encoding_of(op.operands[0]), encoding_of(memory)
        if not (isinstance(mma, Mma) and mma.version == 3 and isinstance(shared, NvmmaShared)):
            continue
        if shared.swizzle_bytes and not shared.transposed:
            yield from (_in_3_2 if release < (3, 3) else _in_3_3)(op, mma, shared, tile.shape)


def _in_3_2(op: Op, mma: Mma, shared: NvmmaShared, shape: tuple[int, ...]) -> Iterator[Defect]:
    tile = Tile(shape[0], shape[1], str(mma))
    try:
        built = legacy_stmatrix_addresses(mma, shape, shared.swizzle_bytes)
    except LayoutError as error:
        yield Defect(op, StmatrixAborts(tile, shared.chunk_columns, str(error)))
        return
    right = stmatrix_addresses(mma.to_linear(shape), shared.to_linear(shape))
    if built.bases != right.bases:
        steps, right_steps = ((*each.flat_bases("register")[3:], *each.flat_bases("warp")) for each in (built, right))
        yield Defect(op, StmatrixMisplaces(tile, steps, right_steps), silent=True)


def _in_3_3(op: Op, mma: Mma, shared: NvmmaShared, shape: tuple[int, ...]) -> Iterator[Defect]:
    (rows, columns), width = shape_per_block(shape, mma.cga), mma.instr_shape[1]
    needs = {
        StmatrixNeed.WIDE_INSTRUCTIONS: width >= shared.chunk_columns,
        StmatrixNeed.ROWS_FOR_EACH_WARP: 16 * mma.warps_per_cta[0] <= rows,
        StmatrixNeed.WARPS_SPAN_COLUMNS: mma.warps_per_cta[1] * width >= columns,
    }
    if unmet := [need for need, met in needs.items() if not met]:
        yield Defect(op, StmatrixUnfit(Tile(shape[0], shape[1], str(mma)), unmet[0], shared.chunk_columns))


def mend(module: Op, op: Op) -> None:
    mma = encoding_of(op.operands[0])
    assert isinstance(mma, Mma)
    convert_operand(module, op, 0, plain_layout(op.operands[0], math.prod(mma.warps_per_cta)))


PATCH = Patch("stmatrix", ((3, 2), (3, 3)), LOWERING, r"local_(alloc|store) .*#mma", find, mend)
