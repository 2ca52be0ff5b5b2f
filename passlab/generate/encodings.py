"""Random legal layouts from the layout library, and how Gluon spells them."""

from __future__ import annotations

import dataclasses
import math

from passlab.generate.dice import Dice
from passlab.generate.values import Shape, Type
from passlab.layout import (
    Blocked,
    DotOperand,
    Encoding,
    LayoutError,
    Linear,
    Mma,
    NvmmaShared,
    Slice,
    SwizzledShared,
)

_MOST_REGISTERS = 64


@dataclasses.dataclass(frozen=True)
class Layouts:
    dice: Dice
    warps: int
    capability: int

    def distributed(self, shape: Shape, kind: Type) -> Encoding:
        """Draws until the library accepts one that does not load a thread with too much."""
        while True:
            encoding = self._any(shape, kind)
            try:
                registers = encoding.to_linear(shape).in_dims["register"]
            except LayoutError:
                continue
            if registers <= max(_MOST_REGISTERS, math.prod(shape) // 32):
                return encoding

    def _any(self, shape: Shape, kind: Type) -> Encoding:
        matrix = len(shape) in (2, 3)
        family = self.dice.weighted(
            {"blocked": 4, "linear": 4, "mma": 2 * matrix, "operand": 2 * matrix, "slice": 1.5 * (len(shape) < 3)}
        )
        if family == "slice":
            axis = self.dice.below(len(shape) + 1)
            whole = (*shape[:axis], self.dice.pick((1, 16)), *shape[axis:])
            return Slice(axis, self._mma(whole) if self.dice.chance(0.4) else self.blocked(whole))
        if family == "operand":
            parent, width = self._mma(shape), max(32 // max(kind.bits, 8), 1)
            if parent.version == 3:
                return DotOperand(0, parent, width)
            return DotOperand(self.dice.below(2), parent, width * self.dice.pick((1, 1, 2)))
        return (
            self.blocked(shape) if family == "blocked" else self._mma(shape) if family == "mma" else self._linear(shape)
        )

    def blocked(self, shape: Shape) -> Blocked:
        dice, rank = self.dice, len(shape)
        per_thread = dice.factors(dice.pick((1, 1, 2, 4, 8, 16)), rank)
        return Blocked(per_thread, dice.factors(32, rank), dice.factors(self.warps, rank), dice.shuffled(range(rank)))

    def _mma(self, shape: Shape) -> Mma:
        dice, rank = self.dice, len(shape)
        if rank == 2 and self.capability == 90 and self.warps >= 4 and dice.chance(0.5):
            groups = dice.factors(self.warps // 4, 2)
            return Mma(3, [4 * groups[0], groups[1]], [16, dice.pick((8, 16, 32, 64)), 16])
        return Mma(2, dice.factors(self.warps, rank), [*[1] * (rank - 2), 16, 8])

    def _linear(self, shape: Shape) -> Linear:
        """Each bit of the tensor's index goes to one bit of a register, lane or warp. The rest are broadcasts."""
        dice, warp_bits = self.dice, self.warps.bit_length() - 1
        bits = _unit_vectors(shape)
        zeros = max(5 + warp_bits - len(bits), 0) + dice.pick((0, 0, 1, 2))
        bases = tuple(dice.shuffled([*bits, *[(0,) * len(shape)] * zeros]))
        registers = tuple(each for each in bases[5 + warp_bits :] if any(each))
        return Linear({"register": registers, "lane": bases[:5], "warp": bases[5 : 5 + warp_bits], "block": ()})

    def shared(self, shape: Shape, kind: Type, linear: bool) -> Encoding:
        dice, rank = self.dice, len(shape)
        family = dice.weighted({"swizzled": 3, "nvmma": 2 * (rank == 2), "linear": 2 * linear})
        if family == "nvmma":
            encoding = NvmmaShared(dice.pick((32, 64, 128)), kind.bits, dice.chance(0.4))
            try:
                encoding.to_linear(shape)
            except LayoutError:
                return self.shared(shape, kind, linear)
            return encoding
        if family == "linear":
            bases = [list(each) for each in dice.shuffled(_unit_vectors(shape))]
            for _ in range(dice.below(4) if len(bases) > 1 else 0):  # Adding one basis to another keeps a bijection.
                source, target = dice.shuffled(bases)[:2]
                target[:] = [a ^ b for a, b in zip(source, target)]
            return Linear({"offset": tuple(map(tuple, bases)), "block": ()})
        vector, per_phase, phases = (dice.pick((1, 2, 4, 8)) for _ in range(3))
        return SwizzledShared(vector, per_phase, phases, dice.shuffled(range(rank)))


def can_halve(encoding: Encoding, shape: Shape, axis: int) -> bool:
    """Whether each half of a shared buffer is a view that Triton allows: one bit of the offset must choose the half."""
    if len(shape) < 2 or shape[axis] < 2 or not isinstance(encoding, (SwizzledShared, NvmmaShared)):
        return False
    half = shape[axis] // 2
    choosing = [each for each in encoding.to_linear(shape).bases["offset"] if each[axis] & half]
    return len(choosing) == 1 and sum(choosing[0]) == half


def _unit_vectors(shape: Shape) -> list[tuple[int, ...]]:
    return [
        tuple(1 << bit if each == axis else 0 for each in range(len(shape)))
        for axis, side in enumerate(shape)
        for bit in range(side.bit_length() - 1)
    ]


def in_gluon(encoding: Encoding, shape: Shape) -> str:
    if isinstance(encoding, Blocked):
        sizes = (encoding.size_per_thread, encoding.threads_per_warp, encoding.warps_per_cta, encoding.order)
        return f"gl.BlockedLayout({', '.join(str(list(each)) for each in sizes)})"
    if isinstance(encoding, Mma):
        version, warps, instruction = [encoding.version, 0], list(encoding.warps_per_cta), list(encoding.instr_shape)
        return f"gl.NVMMADistributedLayout({version}, {warps}, {instruction})"
    if isinstance(encoding, DotOperand):
        return f"gl.DotOperandLayout({encoding.op_idx}, {in_gluon(encoding.parent, shape)}, {encoding.k_width})"
    if isinstance(encoding, Slice):
        return f"gl.SliceLayout({encoding.dim}, {in_gluon(encoding.parent, shape)})"
    if isinstance(encoding, SwizzledShared):
        return f"gl.SwizzledSharedLayout{(encoding.vec, encoding.per_phase, encoding.max_phase, list(encoding.order))}"
    if isinstance(encoding, NvmmaShared):
        return f"gl.NVMMASharedLayout({encoding.swizzle_bytes}, {encoding.element_bits}, 2, {encoding.transposed})"
    bases = [[list(each) for each in group] for group in encoding.bases.values()]
    if "offset" in encoding.bases:
        return f"gl.SharedLinearLayout({bases[0]})"
    return f"gl.DistributedLinearLayout({', '.join(map(str, bases))}, {list(shape)})"
