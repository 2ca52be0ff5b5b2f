"""Which cases a release is meant to support. No other is tried, since a wrong result for it would be no bug."""

from __future__ import annotations

import math
from collections.abc import Sequence

from passlab.generate.lowerings import values
from passlab.generate.lowerings.cases import (
    ELEMENTS,
    POINTER,
    Shape,
    layouts_of,
    result_of,
    root_of,
    shape_of,
    transposed,
)
from passlab.layout import Blocked, DotOperand, Encoding, LayoutError, Linear, Mma, NvmmaShared, Slice, SwizzledShared
from passlab.layout.spelling import Version, attribute
from passlab.layout.tiling import Vectors, shape_per_block
from passlab.model.proof import Combine, LayoutCase, LayoutOp
from passlab.model.target import SM_90

LINEAR_LAYOUTS = (3, 3)  # From here on any op can have a linear layout, or that of a dot's operand.
GLUON = (3, 5)  # From here on users choose layouts. Before, only those that the passes choose had to work.
_MOST_REGISTERS = 128


def has_op(release: Version, op: LayoutOp) -> bool:
    return op is not LayoutOp.GATHER or release >= (3, 3)


def is_supported(case: LayoutCase, release: Version) -> bool:
    try:
        layouts, result = layouts_of(case), result_of(case)
        tiles = {role: (each, shape_of(case, role)) for role, each in layouts.items()}
        if result.layout:
            tiles["result"] = result.layout, result.shape
        if case.op is LayoutOp.TRANS and "shared" in layouts:
            tiles["view of shared"] = transposed(layouts["shared"], case.shape, case.order), result.shape
        for role, (layout, shape) in tiles.items():
            attribute(layout, release)
            if not (_fits_shared if role.endswith("shared") else _fits_registers)(case, release, layout, shape):
                return False
        return has_op(release, case.op) and _keeps_to_its_block(case, tiles) and _fits_op(case, release, layouts)
    except LayoutError:
        return False


def _keeps_to_its_block(case: LayoutCase, tiles: dict[str, tuple[Encoding, Shape]]) -> bool:
    """For an access to another block's shared memory, the barrier is up to whoever writes the IR."""
    blocks = {role: layout.to_linear(shape).bases["block"] for role, (layout, shape) in tiles.items()}
    accesses = [("source", "shared"), ("right", "right_shared")]
    if case.op is not LayoutOp.DOT:
        accesses.append(("result", "view of shared" if case.op is LayoutOp.TRANS else "shared"))
    return all(blocks[registers] == blocks[shared] for registers, shared in accesses if shared in blocks)


def usual_swizzle(case: LayoutCase, side: int, order: Sequence[int], cga: Vectors) -> SwizzledShared:
    """What the passes choose for an operand of `mma`."""
    shape = shape_per_block((case.shape, case.second_shape)[side], cga)
    per_phase, depth = max(32 * case.k_width // shape[order[0]], 1), 4 * case.k_width
    is_along_depth = order[0] == len(shape) - 1 - side
    vector, stride = (depth, 8) if is_along_depth else (8, depth)
    return SwizzledShared(vector, per_phase, max(stride // per_phase, 1), tuple(order), cga)


def _fits_registers(case: LayoutCase, release: Version, layout: Encoding, shape: Shape) -> bool:
    sizes, root = layout.to_linear(shape).in_dims, root_of(layout)
    if sizes["register"] > _MOST_REGISTERS or (sizes["warp"], sizes["block"]) != (case.warps, case.ctas):
        return False
    if isinstance(root, Mma) and root.version == 3 and (case.arch != SM_90 or root.warps_per_cta[0] < 4):
        return False
    if isinstance(root, Mma) and root.version == 3 and root.instr_shape[1] < 16 and release < (3, 2):
        return False
    if isinstance(layout, (Linear, DotOperand)) and release < LINEAR_LAYOUTS:
        return False
    return release >= GLUON or _fills_an_instruction(layout, shape)


def _fills_an_instruction(layout: Encoding, shape: Shape) -> bool:
    root = root_of(layout)
    if not isinstance(root, Mma):
        return True
    least = list(root.instr_shape) if root.version == 2 else [64, root.instr_shape[1]]
    cga = root.cga
    while isinstance(layout, (Slice, DotOperand)):
        if isinstance(layout, Slice):
            shape = (*shape[: layout.dim], 1 << 16, *shape[layout.dim :])
        else:
            least[-1 - layout.op_idx] = 8 * layout.k_width
        layout = layout.parent
    return all(side >= needed for side, needed in zip(shape_per_block(shape, cga), least))


def _fits_shared(case: LayoutCase, release: Version, layout: Encoding, shape: Shape) -> bool:
    layout.to_linear(shape)
    bits = ELEMENTS[case.element].bits
    if case.element in ("i1", POINTER) or (len(shape) > 2 and release < LINEAR_LAYOUTS and case.op is not LayoutOp.DOT):
        return False
    if isinstance(layout, NvmmaShared):
        widest = min(shape_per_block(shape, layout.cga)[not layout.transposed] * bits // 8, 128)
        is_usual = case.arch == SM_90 and bits <= 32 and layout.swizzle_bytes == widest
        return layout.element_bits == bits and (release >= GLUON or is_usual)
    if isinstance(layout, SwizzledShared):
        row = shape_per_block(shape, layout.cga)[layout.order[0]]
        is_usual = layout.vec * layout.max_phase <= row and (len(shape) > 1 or layout.max_phase == 1)
        return release >= GLUON or is_usual
    return release >= (3, 6)


def _fits_op(case: LayoutCase, release: Version, layouts: dict[str, Encoding]) -> bool:
    element, source = ELEMENTS[case.element], layouts["source"]
    if case.op is LayoutOp.DOT:
        return _fits_dot(case, release, layouts)
    if case.op is LayoutOp.TRANS and list(case.order) == sorted(case.order):
        return False
    if case.op is LayoutOp.RESHAPE:
        return case.shape != case.second_shape
    if case.op is LayoutOp.GATHER:
        return case.element != POINTER
    if case.combine is None:
        return True
    is_number = case.element not in ("i1", "f8E5M2", POINTER) and (case.element != "bf16" or release >= (3, 3))
    if not is_number or (element.is_float and case.combine in (Combine.XOR, Combine.LATEST)):
        return False
    if case.op is LayoutOp.SCAN:
        return isinstance(source, Blocked) and values.span(case)[1] > 0
    return case.combine is not Combine.LATEST and values.span(case)[1] > 0


def _fits_dot(case: LayoutCase, release: Version, layouts: dict[str, Encoding]) -> bool:
    result, depth, bits = layouts["result"], case.shape[-1], ELEMENTS[case.element].bits
    shared = [layouts.get(role) for role in ("shared", "right_shared")]
    is_wgmma = isinstance(result, Mma) and result.version == 3
    if release < GLUON and not is_wgmma and not all(_is_usual(case, result, *each) for each in enumerate(shared)):
        return False
    if not isinstance(result, Mma):
        return case.element == "f32" and depth >= 16 and math.prod(result_of(case).shape) >= 256
    if case.element not in ("f16", "bf16", "f32", "i8", *["f8E5M2"] * (case.arch >= SM_90)):
        return False
    if (
        depth < 8 * case.k_width
        or case.k_width < 32 // bits
        or not _fills_an_instruction(result, result_of(case).shape)
    ):
        return False
    if result.version == 2:
        return case.k_width == 32 // bits or release >= LINEAR_LAYOUTS
    if not isinstance(shared[1], NvmmaShared) or not isinstance(shared[0], NvmmaShared | None):
        return False
    is_along_depth = not (shared[0] and shared[0].transposed) and shared[1].transposed
    has_its_depth = result.instr_shape[2] == 256 // bits and case.k_width == 32 // bits
    return has_its_depth and (is_along_depth or bits == 16) and (shared[0] is not None or release >= LINEAR_LAYOUTS)


def _is_usual(case: LayoutCase, result: Encoding, side: int, shared: Encoding | None) -> bool:
    if not isinstance(shared, SwizzledShared) or (len(shared.order) == 3 and shared.order[2] != 0):
        return shared is None
    return (
        shared == usual_swizzle(case, side, shared.order, shared.cga)
        if isinstance(result, Mma)
        else shared.max_phase == 1
    )
