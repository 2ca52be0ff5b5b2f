"""Tiles moved through tensor descriptors, made on the host or in the kernel, and through block pointers."""

from __future__ import annotations

import math

from passlab.generate.values import BOOL, Shape, Type, Value
from passlab.generate.writer import Writer

_IMPORT = "from triton.tools.tensor_descriptor import TensorDescriptor"


def _suits(shape: Shape, kind: Type) -> bool:
    return bool(shape) and kind is not BOOL and shape[-1] * kind.bits >= 128 and max(shape) <= 256


def _whole(writer: Writer, shape: Shape, kind: Type, distinct: bool) -> tuple[list[int], list[str]]:
    """The tensor's sides, and where the tile starts. Its last tile may hang over the edge."""
    dice, tiles = writer.dice, [1] * len(shape)
    starts: list[list[str]] = [[] for _ in shape]
    for counter in writer.counters:
        axis = dice.below(len(shape))
        if distinct or (dice.chance(0.9) and math.prod(tiles) * math.prod(shape) < 1 << 14):
            starts[axis].append(f"{counter.text} * {tiles[axis] * shape[axis]}")
            tiles[axis] *= counter.count
    sides = [side * count for side, count in zip(shape, tiles)]
    if writer.maybe("masks"):
        axis = dice.below(len(shape))
        cut = 128 // kind.bits if axis == len(shape) - 1 else 1  # Rows stay multiples of 16 bytes.
        sides[axis] -= cut * (sides[axis] > cut)
    return sides, [" + ".join(terms) or "0" for terms in starts]


def _strides(sides: list[int]) -> list[int]:
    return [math.prod(sides[axis + 1 :]) for axis in range(len(sides))]


def _describe(writer: Writer, buffer: str, sides: list[int], shape: Shape) -> str:
    if writer.dice.chance(0.4):
        writer.imports[_IMPORT] = None
        tensor = f"{writer.arguments[buffer]}.view({sides})"
        writer.arguments[buffer] = f"TensorDescriptor.from_tensor({tensor}, {list(shape)})"
        return buffer
    sizes = ", ".join(writer.number(side, writer.dice.chance(0.3)) for side in sides)
    name = writer.name("d")
    line = f"{name} = tl.make_tensor_descriptor({buffer}, [{sizes}], {_strides(sides)}, {list(shape)})"
    (writer.hoist if writer.dice.chance(0.75) else writer.write)(line)
    return name


def _block_pointer(writer: Writer, buffer: str, sides: list[int], starts: list[str], shape: Shape) -> str:
    order = list(reversed(range(len(shape))))
    geometry = f"{sides}, {_strides(sides)}, [{', '.join(starts)}], {list(shape)}, {order}"
    return writer.let("p", f"tl.make_block_ptr({buffer}, {geometry})")


def load(writer: Writer, shape: Shape, kind: Type, low: int, high: int) -> Value | None:
    by_descriptor = writer.maybe("descriptors", 0.75)
    if not (_suits(shape, kind) and (by_descriptor or writer.maybe("block pointers", 0.6))):
        return None
    sides, starts = _whole(writer, shape, kind, distinct=False)
    buffer = writer.inputs(kind, math.prod(sides), low, high)
    if by_descriptor:
        text = f"{_describe(writer, buffer, sides, shape)}.load([{', '.join(starts)}])"
    else:
        pointer = _block_pointer(writer, buffer, sides, starts, shape)
        text = f"tl.load({pointer}, boundary_check={tuple(range(len(shape)))}, padding_option='zero')"
    return writer.value(text, shape, kind, low, high)


def store(writer: Writer, value: Value) -> bool:
    shape, by_descriptor = value.shape, writer.maybe("descriptors", 0.5)
    if not (_suits(shape, value.type) and (by_descriptor or writer.maybe("block pointers", 0.4))):
        return False
    sides, starts = _whole(writer, shape, value.type, distinct=True)
    buffer = writer.outputs(value.type, math.prod(sides))
    if by_descriptor:
        writer.write(f"{_describe(writer, buffer, sides, shape)}.store([{', '.join(starts)}], {value.use()})")
    else:
        pointer = _block_pointer(writer, buffer, sides, starts, shape)
        writer.write(f"tl.store({pointer}, {value.use()}, boundary_check={tuple(range(len(shape)))})")
    return True
