"""Gluon kernels that move one tensor through random layouts.

A layout changes no value, and the reference evaluator ignores layouts, so it knows the right answer.
"""

from __future__ import annotations

import math

from passlab.generate import folds
from passlab.generate.casts import cast, within
from passlab.generate.dice import Dice
from passlab.generate.encodings import Layouts, can_halve, has_matrices, in_gluon
from passlab.generate.values import BOOL, F16, F32, I8, I32, Shape, Type, Value, along, with_side
from passlab.generate.writer import Writer
from passlab.layout import Blocked, DotOperand, Mma
from passlab.model.program import Program
from passlab.model.seed import Seed

FIRST_RELEASE = (3, 5)


class _Chain:
    def __init__(self, seed: Seed, dice: Dice) -> None:
        self.writer, self.dice = Writer(seed, dice, "gl"), dice
        self.layouts = Layouts(dice, seed.warps, seed.arch, has_matrices(seed.arch, seed.release))

    def layout(self, shape: Shape, kind: Type) -> str:
        return in_gluon(self.layouts.distributed(shape, kind.bits), shape)

    def offsets(self, shape: Shape, layout: str) -> str:
        order = self.dice.shuffled(range(len(shape)))
        strides = {axis: math.prod(shape[each] for each in order[:at]) for at, axis in enumerate(order)}
        terms = (f"gl.arange(0, {side}){along(axis, len(shape))} * {strides[axis]}" for axis, side in enumerate(shape))
        return self.writer.let("i", f"gl.set_auto_layout({' + '.join(terms)}, {layout})")

    def load(self, shape: Shape, kind: Type, layout: str, high: int) -> Value:
        writer = self.writer
        pointer = f"{writer.inputs(kind, math.prod(shape), 0, high)} + {self.offsets(shape, layout)}"
        return writer.value(f"gl.load({pointer})", shape, kind, 0, high)

    def store(self, value: Value) -> None:
        offsets = self.offsets(value.shape, f"{value.name}.type.layout") if value.shape else "0"
        self.writer.write(f"gl.store({self.writer.outputs(value.type, value.size)} + {offsets}, {value.use()})")

    def convert(self, value: Value) -> Value:
        return self.writer.like(value, f"gl.convert_layout({value.use()}, {self.layout(value.shape, value.type)})")

    def retype(self, value: Value) -> Value:
        return cast(self.writer, value, self.writer.type())

    def reduce(self, value: Value) -> Value:
        return folds.reduce(self.writer, value, self.dice.below(len(value.shape)))

    def scan(self, value: Value) -> Value:
        """Triton scans only in blocked layouts."""
        blocked = in_gluon(self.layouts.blocked(value.shape), value.shape)
        value = self.writer.like(value, f"gl.convert_layout({value.use()}, {blocked})")
        return folds.scan(self.writer, value, self.dice.below(len(value.shape)))

    def permute(self, value: Value) -> Value:
        order = self.dice.shuffled(range(len(value.shape)))
        return self.writer.like(value, f"gl.permute({value.use()}, {order})", [value.shape[axis] for axis in order])

    def reshape(self, value: Value) -> Value:
        shape = self.dice.factors(value.size, self.dice.pick((1, 2, 2, 3)))
        return self.writer.like(value, f"gl.reshape({value.use()}, {shape})", shape)

    def join(self, value: Value) -> Value:
        if len(value.shape) > 2 or value.size > 2048:
            return value
        other = self.load(value.shape, I8 if value.type is BOOL else value.type, f"{value.name}.type.layout", 1)
        other, span = cast(self.writer, other, value.type), (min(value.low, 0), max(value.high, 1))
        return self.writer.value(f"gl.join({value.use()}, {other.use()})", (*value.shape, 2), value.type, *span)

    def split(self, value: Value) -> Value:
        """Each thread must hold both halves."""
        if value.shape[-1] < 2 or len(value.shape) > 2:
            return value
        shape = with_side(value.shape, len(value.shape) - 1, value.shape[-1] // 2)
        rest = self.layouts.blocked(shape)
        sizes = ([*rest.size_per_thread, 2], [*rest.threads_per_warp, 1], [*rest.warps_per_cta, 1])
        paired = in_gluon(Blocked(*sizes, [len(shape), *rest.order]), shape)
        halves = self.writer.pair(f"gl.split(gl.convert_layout(gl.reshape({value.use()}, {[*shape, 2]}), {paired}))")
        return self.writer.like(value, self.dice.pick(halves), shape)

    def multiply(self, value: Value) -> Value:
        """By `mma`, with the operands converted from whatever layouts they have."""
        if self.layouts.arch.is_amd or len(value.shape) != 2 or not 16 <= value.shape[1] <= 128 or value.shape[0] < 16:
            return value
        writer, (rows, depth), columns = self.writer, value.shape, self.dice.pick((8, 16, 32))
        writer.imports["from triton.experimental.gluon.language.nvidia.ampere import mma_v2"] = None
        parent, width = Mma(2, self.dice.factors(self.layouts.warps, 2), [16, 8]), self.dice.pick((2, 2, 4, 8))
        width = min(width, depth // 8)
        left, right = (in_gluon(DotOperand(side, parent, width), value.shape) for side in (0, 1))
        a = cast(writer, within(writer, value, -3, 3), F16)
        b = self.load((depth, columns), F16, self.layout((depth, columns), F16), 1)
        zeros = f"gl.zeros([{rows}, {columns}], gl.float32, {in_gluon(parent, value.shape)})"
        text = f"mma_v2(gl.convert_layout({a.use()}, {left}), gl.convert_layout({b.use()}, {right}), {zeros})"
        return writer.value(text, (rows, columns), F32, -3 * depth, 3 * depth)

    def gather(self, value: Value) -> Value:
        axis = self.dice.below(len(value.shape))
        shape = with_side(value.shape, axis, max(value.shape[axis] // self.dice.pick((1, 1, 2, 8)), 1))
        same = shape == value.shape and self.dice.chance(0.6)
        layout = f"{value.name}.type.layout" if same else self.layout(shape, I32)
        indices = self.load(shape, I32, layout, value.shape[axis] - 1)
        return self.writer.like(value, f"gl.gather({value.use()}, {indices.use()}, {axis})", shape)

    def histogram(self, value: Value) -> Value:
        bins, value = self.dice.pick((4, 32, 128)), cast(self.writer, value, I32)
        flat = f"gl.reshape({value.use()}, [{value.size}]) & {bins - 1}"
        text = f"gl.histogram({flat}, {bins}, layout={self.layout((bins,), I32)})"
        return self.writer.value(text, (bins,), I32, 0, value.size)

    def share(self, value: Value) -> Value:
        """Through shared memory, and perhaps through a view of it."""
        writer, dice, shape = self.writer, self.dice, value.shape
        value = cast(writer, value, I8) if value.type is BOOL else value
        encoding = self.layouts.shared(shape, value.type.bits, writer.since(3, 6) and value.size > 1)
        shared, kind = in_gluon(encoding, shape), writer.spell(value.type)
        if len(shape) > 1 and value.size >= 256 and dice.chance(0.2):  # One of several buffers.
            view = writer.let("s", f"gl.allocate_shared_memory({kind}, {[3, *shape]}, {shared}).index({dice.below(3)})")
            writer.write(f"{view}.store({value.use()})")
        else:
            view = writer.let("s", f"gl.allocate_shared_memory({kind}, {list(shape)}, {shared}, {value.use()})")
        axis = dice.below(len(shape))
        if dice.chance(0.4) and can_halve(encoding, shape, axis):
            shape = with_side(shape, axis, shape[axis] // 2)
            view = f"{view}.slice({dice.pick((0, shape[axis]))}, {shape[axis]}, {axis})"
        if len(shape) > 1 and dice.chance(0.3):
            order = dice.shuffled(range(len(shape)))
            view, shape = f"{view}.permute({order})", tuple(shape[axis] for axis in order)
        return writer.like(value, f"{view}.load({self.layout(shape, value.type)})", shape)


def layout_kernel(seed: Seed, dice: Dice) -> Program:
    chain = _Chain(seed, dice)
    writer = chain.writer
    writer.imports = dict.fromkeys(
        ("from triton.experimental import gluon", "from triton.experimental.gluon import language as gl")
    )
    writer.sides = dice.pick(((16, 32, 64), (1, 2, 8, 32), (4, 16, 128)))
    writer.largest = min(32 * seed.warps * dice.pick((2, 8, 16)), 4096)
    steps = {chain.convert: 6.0, chain.reduce: 3.0, chain.scan: 1.5, chain.share: 3.0, chain.retype: 1.0}
    steps |= {chain.permute: 1.0, chain.reshape: 1.0, chain.join: 0.5, chain.split: 0.5}
    steps |= {chain.gather: 1.5, chain.histogram: 0.4, chain.multiply: 1.0} if writer.since(3, 6) else {}
    shape, kind = writer.shape(dice.pick((1, 2, 2, 2, 3))), writer.type()
    stored = I8 if kind is BOOL else kind
    value = cast(writer, chain.load(shape, stored, chain.layout(shape, kind), min(kind.limit, 100)), kind)
    for _ in range(dice.pick((1, 2, 2, 3))):
        value = dice.weighted(steps)(value) if value.shape else value
    for each in [each for each in writer.values if not each.used]:
        chain.store(each)
    return writer.program("gluon.jit")
