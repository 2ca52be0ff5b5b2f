"""Draws a case from the large families."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

from passlab.generate.dice import Dice
from passlab.generate.encodings import Layouts
from passlab.generate.lowerings.cases import ELEMENTS, POINTER, Shape, in_cluster, permuted, with_layouts
from passlab.generate.lowerings.support import has_op, is_supported, usual_swizzle
from passlab.layout import Encoding, LayoutError, Mma, NvmmaShared
from passlab.layout.spelling import Version
from passlab.layout.tiling import Vectors, blocks_from_split, row_major, shape_per_block
from passlab.model.proof import Combine, LayoutCase, LayoutOp
from passlab.model.target import SM_90, Target

_OPS = {
    LayoutOp.CONVERT: 5.0,
    LayoutOp.STORE: 2.5,
    LayoutOp.LOAD: 2.5,
    LayoutOp.TRANS: 1.5,
    LayoutOp.RESHAPE: 1.0,
    LayoutOp.REDUCE: 3.0,
    LayoutOp.SCAN: 2.0,
    LayoutOp.GATHER: 2.0,
    LayoutOp.DOT: 2.0,
}
_WARPS = {1: 2.0, 2: 2.0, 4: 5.0, 8: 2.0}
_ELEMENTS = dict.fromkeys(ELEMENTS, 1.0) | {"i8": 2.0, "f16": 3.0, "i32": 2.0, "i1": 0.5, POINTER: 0.5}
_CLUSTERS = 0.2  # Their share, where there are any.


def draw(dice: Dice, release: Version, arch: Target, warps: Sequence[int], ops: Sequence[LayoutOp]) -> LayoutCase:
    """One that the release is meant to support. It must have one of `ops`, if any are given."""
    op = dice.weighted({each: share for each, share in _OPS.items() if each in (ops or _OPS) and has_op(release, each)})
    while True:
        count = dice.pick(warps) if warps else dice.weighted(_WARPS)
        ctas = dice.pick((2, 2, 4)) if arch == SM_90 and dice.chance(_CLUSTERS) else 1
        try:
            case = _Drawing(dice, LayoutCase(op, arch, count, dice.weighted(_ELEMENTS), (), {}, ctas)).case()
        except LayoutError:
            continue
        if is_supported(case, release):
            return case


class _Drawing:
    def __init__(self, dice: Dice, start: LayoutCase) -> None:
        self.dice, self.start, self.layouts = dice, start, Layouts(dice, start.warps, start.arch)
        self.bits = ELEMENTS[start.element].bits

    def shape(self, rank: int) -> Shape:
        """From fewer elements than threads to 32 for each."""
        threads = 32 * self.start.warps * self.start.ctas
        size = threads * self.dice.pick((1, 2, 4, 8, 8, 16, 16, 32)) // self.dice.pick((1, 1, 1, 1, 4, 16))
        return tuple(self.dice.factors(min(size, 8192), rank))

    def cluster(self, shape: Shape) -> Vectors:
        counts = self.dice.factors(self.start.ctas, len(shape))
        splits = [min(max(count // self.dice.pick((1, 1, 1, 2)), 1), side) for count, side in zip(counts, shape)]
        return blocks_from_split(counts, splits, self.dice.shuffled(range(len(shape))))

    def any(self, shape: Shape, cga: Vectors) -> Encoding:
        return in_cluster(self.layouts.distributed(tuple(shape_per_block(shape, cga)), self.bits), cga, shape)

    def blocked(self, shape: Shape, cga: Vectors) -> Encoding:
        return in_cluster(self.layouts.blocked(shape), cga, shape)

    def shared(self, shape: Shape, cga: Vectors) -> Encoding:
        share = tuple(shape_per_block(shape, cga))
        return in_cluster(self.layouts.shared(share, self.bits, linear=math.prod(share) > 1), cga, shape)

    def case(self) -> LayoutCase:
        dice, op = self.dice, self.start.op
        if op is LayoutOp.DOT:
            return self.dot()
        shape = self.shape(dice.pick((2, 2, 3) if op is LayoutOp.TRANS else (1, 2, 2, 2, 2, 3)))
        cga, case = self.cluster(shape), dataclasses.replace(self.start, shape=shape)
        source = (self.blocked if op is LayoutOp.LOAD else self.any)(shape, cga)
        layouts = {"source": source}
        if op is LayoutOp.CONVERT:
            layouts["result"] = self.any(shape, self.cluster(shape) if dice.chance(0.3) else cga)
        elif op in (LayoutOp.STORE, LayoutOp.LOAD):
            layouts["shared"] = self.shared(shape, cga)
            layouts["result"] = (self.any if op is LayoutOp.LOAD else self.blocked)(shape, cga)
            case = dataclasses.replace(case, stores_apart=op is LayoutOp.STORE and dice.chance(0.5))
        elif op is LayoutOp.TRANS:
            case = dataclasses.replace(case, order=tuple(dice.shuffled(range(len(shape)))))
            if dice.chance(0.6):
                turned = tuple(permuted(each, case.order) for each in cga)
                layouts |= {"shared": self.shared(shape, cga), "result": self.any(permuted(shape, case.order), turned)}
        elif op is LayoutOp.RESHAPE:
            case = dataclasses.replace(
                case, second_shape=tuple(dice.factors(math.prod(shape), dice.pick((1, 2, 2, 3))))
            )
        elif op is LayoutOp.GATHER:
            axis = dice.below(len(shape))
            side = max(2 * shape[axis] // dice.pick((1, 2, 2, 2, 4, 16)), 1)
            case = dataclasses.replace(case, axis=axis, second_shape=(*shape[:axis], side, *shape[axis + 1 :]))
            is_alike = side == shape[axis] and dice.chance(0.6)
            layouts["indices"] = source if is_alike else self.any(case.second_shape, cga)
        else:
            combine = dice.pick((Combine.SUM, Combine.SUM, *Combine))
            reverse = op is LayoutOp.SCAN and dice.chance(0.4)
            case = dataclasses.replace(case, axis=dice.below(len(shape)), combine=combine, reverse=reverse)
        return with_layouts(case, layouts)

    def dot(self) -> LayoutCase:
        """By `wgmma`, by `mma`, or with no tensor cores."""
        dice, start = self.dice, self.start
        unit = dice.weighted({"wgmma": 3.0 * (start.arch == SM_90 and start.warps >= 4), "mma": 4.0, "fma": 1.0})
        width = max(32 // self.bits, 1)
        batch = () if unit == "wgmma" or dice.chance(0.85) else (dice.pick((1, 2, 4)),)
        sides = (16, 16, 32) if unit == "fma" or batch else (16, 32, 64)
        rows, columns, depth = dice.pick(sides), dice.pick(sides), min(8 * width * dice.pick((1, 2, 4)), 64)
        result: Encoding
        if unit == "wgmma":
            groups, rows = dice.factors(start.warps // 4, 2), dice.pick((64, 64, 128))
            result = Mma(3, [4 * groups[0], groups[1]], [16, dice.pick((16, 32, 64)), 8 * width])
        elif unit == "mma":
            result = Mma(2, dice.factors(start.warps, 2 + len(batch)), [*[1] * len(batch), 16, 8])
            width *= dice.pick((1, 1, 1, 2))
        else:
            result, width, depth = self.layouts.blocked((*batch, rows, columns)), 0, 16
        counts = [*[1] * len(batch), *dice.factors(start.ctas, 2)]
        cga = blocks_from_split(counts, counts, row_major(len(counts)))
        rows, columns = rows * counts[-2], columns * counts[-1]
        case = dataclasses.replace(
            start, shape=(*batch, rows, depth), second_shape=(*batch, depth, columns), k_width=width
        )
        layouts = {"result": in_cluster(result, cga, (*batch, rows, columns))}
        for side, (role, shared) in enumerate((("source", "shared"), ("right", "right_shared"))):
            shape, inner = (case.shape, case.second_shape)[side], len(counts) - 1 - side
            its_cga = tuple((*each[:inner], 0, *each[inner + 1 :]) for each in cga)
            layouts[role] = (self.blocked if dice.chance(0.7) else self.any)(shape, its_cga)
            if unit == "wgmma" and (side or dice.chance(0.6)):
                is_transposed = dice.chance(0.5) if self.bits == 16 else bool(side)
                layouts[shared] = NvmmaShared(dice.pick((32, 64, 128)), self.bits, is_transposed, cga=its_cga)
            elif unit == "mma" and dice.chance(0.4):
                order = [*dice.shuffled(row_major(len(shape))[:2]), *[0] * len(batch)]
                layouts[shared] = usual_swizzle(case, side, order, its_cga)
            elif unit != "wgmma" and dice.chance(0.6):
                layouts[shared] = self.shared(shape, its_cga)
        return with_layouts(case, layouts)
