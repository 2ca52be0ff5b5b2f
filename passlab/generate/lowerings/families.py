"""The small families, whose every case is tried. They are the layouts that matrix products meet."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator

from passlab.generate.lowerings.cases import ELEMENTS, with_layouts
from passlab.generate.lowerings.support import is_supported
from passlab.layout import Blocked, DotOperand, Encoding, Mma, NvmmaShared, Slice
from passlab.layout.spelling import Version
from passlab.model.proof import Combine, LayoutCase, LayoutOp
from passlab.model.target import Target

_TILE = (64, 64)


@functools.cache
def small_families(release: Version, arch: Target) -> list[LayoutCase]:
    cases = (each for warps in (4, 8) for members in _FAMILIES for each in members(arch, warps))
    return [each for each in cases if is_supported(each, release)]


def _accumulators(warps: int, widths: tuple[int, ...]) -> list[Mma]:
    """`widths` are those of Hopper's instructions."""
    grids = [[rows, warps // rows] for rows in (1, 2, 4, 8) if rows <= warps]
    hoppers = [Mma(3, grid, [16, width, 16]) for grid in grids for width in widths if grid[0] >= 4]
    return [*(Mma(2, grid, [16, 8]) for grid in grids), *hoppers]


def _coalesced(warps: int) -> Blocked:
    return Blocked([1, 8], [4, 8], [warps, 1], [1, 0])


def _case(
    op: LayoutOp, arch: Target, warps: int, element: str, shape: tuple[int, ...], **layouts: Encoding
) -> LayoutCase:
    return with_layouts(LayoutCase(op, arch, warps, element, shape, {}), layouts)


def _accumulators_to_shared(arch: Target, warps: int) -> Iterator[LayoutCase]:
    """With each instruction as wide as a warp's columns, as the passes choose it."""
    for shape in itertools.product((64, 128), repeat=2):
        for source in _accumulators(warps, (16, 32, 64, 128)):
            if source.version == 3 and source.instr_shape[1] * source.warps_per_cta[1] == shape[1]:
                for swizzle, is_transposed in itertools.product((32, 64, 128), (False, True)):
                    shared, result = NvmmaShared(swizzle, 16, is_transposed), _coalesced(warps)
                    yield _case(LayoutOp.STORE, arch, warps, "f16", shape, source=source, shared=shared, result=result)


def _accumulators_to_registers(arch: Target, warps: int) -> Iterator[LayoutCase]:
    sources = _accumulators(warps, (32, 64))
    for element, source in itertools.product(("i8", "f16", "f32"), sources):
        operand = DotOperand(0, source, 32 // ELEMENTS[element].bits)
        results: list[Encoding] = [_coalesced(warps), operand]
        for result in results + [each for each in sources if each != source and element == "f16"]:
            yield _case(LayoutOp.CONVERT, arch, warps, element, _TILE, source=source, result=result)


def _row_vectors(arch: Target, warps: int) -> Iterator[LayoutCase]:
    """What a reduction of an accumulator leaves, to be stored."""
    for parent, dim in itertools.product(_accumulators(warps, (32, 64)), (0, 1)):
        vector = Blocked([1], [32], [warps], [0])
        yield _case(LayoutOp.CONVERT, arch, warps, "f32", _TILE[:1], source=Slice(dim, parent), result=vector)


def _reductions(arch: Target, warps: int) -> Iterator[LayoutCase]:
    for source, axis in itertools.product(_accumulators(warps, (32, 64)), (0, 1)):
        start = LayoutCase(LayoutOp.REDUCE, arch, warps, "f32", _TILE, {}, axis=axis, combine=Combine.SUM)
        yield with_layouts(start, {"source": source})


_FAMILIES = (_accumulators_to_shared, _accumulators_to_registers, _row_vectors, _reductions)
