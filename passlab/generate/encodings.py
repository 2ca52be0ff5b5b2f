"""Random legal layouts from the layout library, and how Gluon spells them."""

from __future__ import annotations

import dataclasses
import math

from passlab.generate.dice import Dice
from passlab.generate.values import Shape
from passlab.layout import (
    Blocked,
    DotOperand,
    Encoding,
    LayoutError,
    Linear,
    Mfma,
    Mma,
    NvmmaShared,
    PaddedShared,
    Slice,
    SwizzledShared,
)
from passlab.model.target import SM_90, Target

_MOST_REGISTERS = 64
_MFMA_VERSIONS = {"gfx908": 1, "gfx90a": 2, "gfx942": 3, "gfx950": 4}


def has_matrices(arch: Target, release: tuple[int, ...]) -> bool:
    return not arch.is_amd or (str(arch) in _MFMA_VERSIONS and release >= (3, 6))


@dataclasses.dataclass(frozen=True)
class Layouts:
    dice: Dice
    warps: int
    arch: Target
    has_matrices: bool = True  # Whether Gluon can spell the layouts of its matrix cores.

    def distributed(self, shape: Shape, bits: int) -> Encoding:
        """Draws until the library accepts one that does not load a thread with too much."""
        while True:
            encoding = self._any(shape, bits)
            try:
                registers = encoding.to_linear(shape).in_dims["register"]
            except LayoutError:
                continue
            if registers <= max(_MOST_REGISTERS, math.prod(shape) // self.arch.warp_size):
                return encoding

    def _any(self, shape: Shape, bits: int) -> Encoding:
        matrix = len(shape) in (2, 3) and self.has_matrices
        family = self.dice.weighted(
            {"blocked": 4, "linear": 4, "mma": 2 * matrix, "operand": 2 * matrix, "slice": 1.5 * (len(shape) < 3)}
        )
        if family == "slice":
            axis = self.dice.below(len(shape) + 1)
            whole = (*shape[:axis], self.dice.pick((1, 16)), *shape[axis:])
            return Slice(axis, self._mma(whole) if self.dice.chance(0.4) and self.has_matrices else self.blocked(whole))
        if family == "operand":
            parent, width = self._mma(shape), max(32 // max(bits, 8), 1)
            if isinstance(parent, Mma) and parent.version == 3:
                return DotOperand(0, parent, width)
            return DotOperand(self.dice.below(2), parent, width * self.dice.pick((1, 1, 2)))
        return (
            self.blocked(shape) if family == "blocked" else self._mma(shape) if family == "mma" else self._linear(shape)
        )

    def blocked(self, shape: Shape) -> Blocked:
        dice, rank = self.dice, len(shape)
        per_thread = dice.factors(dice.pick((1, 1, 2, 4, 8, 16)), rank)
        lanes = dice.factors(self.arch.warp_size, rank)
        return Blocked(per_thread, lanes, dice.factors(self.warps, rank), dice.shuffled(range(rank)))

    def _mma(self, shape: Shape) -> Mma | Mfma:
        dice, rank = self.dice, len(shape)
        if self.arch.is_amd:
            instruction = dice.pick(((32, 32, 8), (16, 16, 16)))
            return Mfma(_MFMA_VERSIONS[str(self.arch)], dice.factors(self.warps, rank), instruction, dice.chance(0.5))
        if rank == 2 and self.arch == SM_90 and self.warps >= 4 and dice.chance(0.5):
            groups = dice.factors(self.warps // 4, 2)
            return Mma(3, [4 * groups[0], groups[1]], [16, dice.pick((8, 16, 32, 64)), 16])
        return Mma(2, dice.factors(self.warps, rank), [*[1] * (rank - 2), 16, 8])

    def _linear(self, shape: Shape) -> Linear:
        """Each bit of the tensor's index goes to one bit of a register, lane or warp. The rest are broadcasts."""
        dice, lanes, warp_bits = self.dice, self.arch.warp_size.bit_length() - 1, self.warps.bit_length() - 1
        bits = _unit_vectors(shape)
        zeros = max(lanes + warp_bits - len(bits), 0) + dice.pick((0, 0, 1, 2))
        bases = tuple(dice.shuffled([*bits, *[(0,) * len(shape)] * zeros]))
        registers = tuple(each for each in bases[lanes + warp_bits :] if any(each))
        return Linear(
            {"register": registers, "lane": bases[:lanes], "warp": bases[lanes : lanes + warp_bits], "block": ()}
        )

    def shared(self, shape: Shape, bits: int, linear: bool) -> Encoding:
        dice, rank = self.dice, len(shape)
        family = dice.weighted({"swizzled": 3, "nvmma": 2 * (rank == 2), "linear": 2 * linear})
        if family == "nvmma" and self.arch.is_amd:
            padding = ((dice.pick((32, 64, 256)), dice.pick((2, 4, 8))),)
            return (
                PaddedShared.in_order(padding, shape, dice.shuffled(range(rank)))
                if linear
                else self.shared(shape, bits, linear)
            )
        if family == "nvmma":
            encoding = NvmmaShared(dice.pick((32, 64, 128)), bits, dice.chance(0.4))
            try:
                encoding.to_linear(shape)
            except LayoutError:
                return self.shared(shape, bits, linear)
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
    if isinstance(encoding, Mfma):
        instruction, warps = list(encoding.instr_shape), list(encoding.warps_per_cta)
        return f"gl.amd.AMDMFMALayout({encoding.version}, {instruction}, {encoding.transposed}, {warps})"
    assert isinstance(encoding, (Linear, PaddedShared))
    bases = [[list(each) for each in group] for group in encoding.bases.values()]
    if isinstance(encoding, PaddedShared):
        return f"gl.PaddedSharedLayout({[list(each) for each in encoding.padding]}, {bases[0]}, [], {list(shape)})"
    if "offset" in encoding.bases:
        return f"gl.SharedLinearLayout({bases[0]})"
    return f"gl.DistributedLinearLayout({', '.join(map(str, bases))}, {list(shape)})"
