"""The values that a case is run on, and what the op's definition makes of them. No layout plays a part here.

An array has a first axis of runs, and each run is one program of the kernel.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping

import numpy as np

from passlab.generate.lowerings.cases import ELEMENTS, Shape, result_of
from passlab.model.program import TORCH_TYPES
from passlab.model.proof import Combine, LayoutCase, LayoutOp
from passlab.reference.numbers import Array, torch_dtype

RUNS = 4  # Of an op that computes.
_EXACT_UP_TO = {"bf16": 1 << 8, "f16": 1 << 11}  # Wider floats hold any sum here.


def dtype_of(element: str) -> np.dtype:
    return torch_dtype(TORCH_TYPES[ELEMENTS[element].in_calls])


def span(case: LayoutCase) -> tuple[int, int]:
    """The least and the most of whole numbers on which the op is exact, in whatever order it is done."""
    element = ELEMENTS[case.element]
    if case.op is LayoutOp.DOT:
        return -3, 3
    if case.combine is Combine.SUM and element.is_float:
        return 0, min(_EXACT_UP_TO.get(case.element, 1 << 24) // case.shape[case.axis], 100)
    if case.combine is Combine.LATEST:
        return -3, 3
    if element.is_float:
        return (-8, 8) if element.bits == 8 else (-250, 250)
    return (0, 1) if element.bits == 1 else (1 - (half := 1 << min(element.bits - 1, 52)), half - 1)


def inputs_of(case: LayoutCase) -> dict[str, Array]:
    """By the names of the kernel's arguments, in their order."""
    dtype = dtype_of(case.element)
    if case.op.only_moves or case.op is LayoutOp.GATHER:
        inputs = {"x": index_codes(case.shape, ELEMENTS[case.element].bits).view(dtype)}
    else:
        inputs = {"x": _drawn("x", (RUNS, *case.shape), *span(case)).astype(dtype)}
    second = (len(inputs["x"]), *case.second_shape)
    if case.op is LayoutOp.GATHER:
        inputs["indices"] = _drawn("indices", second, 0, case.shape[case.axis] - 1).astype(np.int32)
    if case.op is LayoutOp.DOT:
        inputs["y"] = _drawn("y", second, *span(case)).astype(dtype)
    return inputs


def index_codes(shape: Shape, bits: int) -> Array:
    """Over the runs, each bit of each element spells a number of its own, which is neither all zeros nor all ones.

    So if each bit of a result is a constant or a copy of some fixed bit of the source, these runs show which.
    """
    size, dtype = math.prod(shape), np.dtype(f"uint{max(bits, 8)}")
    numbers = np.arange(1, size * bits + 1, dtype=np.uint32).reshape(size, bits)
    runs = np.arange((size * bits + 1).bit_length(), dtype=np.uint32).reshape(-1, 1, 1)
    packed = np.packbits((numbers >> runs & 1).astype(np.uint8), axis=-1, bitorder="little")
    return packed.view(dtype).reshape(-1, *shape)


def _drawn(name: str, shape: Shape, least: int, most: int) -> Array:
    """The same on every machine, and with every NumPy."""
    noise = np.frombuffer(hashlib.shake_128(name.encode()).digest(8 * math.prod(shape)), "<u8")
    return (noise % (most - least + 1)).astype(np.int64).reshape(shape) + least


def expected_of(case: LayoutCase, inputs: Mapping[str, Array]) -> Array:
    x, result, axis = inputs["x"], result_of(case), case.axis + 1
    match case.op:
        case LayoutOp.TRANS:
            values = x.transpose(0, *(each + 1 for each in case.order))
        case LayoutOp.GATHER:
            values = np.take_along_axis(x, inputs["indices"], axis)
        case LayoutOp.DOT:
            values = x.astype(np.int64) @ inputs["y"].astype(np.int64)
        case LayoutOp.REDUCE:
            values = _scan(case.combine, x.astype(np.int64), axis).take(-1, axis)
        case LayoutOp.SCAN if case.reverse:
            values = np.flip(_scan(case.combine, np.flip(x.astype(np.int64), axis), axis), axis)
        case LayoutOp.SCAN:
            values = _scan(case.combine, x.astype(np.int64), axis)
        case _:
            values = x
    return np.ascontiguousarray(values.astype(dtype_of(result.element), copy=False)).reshape(len(x), *result.shape)


def _scan(combine: Combine | None, x: Array, axis: int) -> Array:
    if combine is Combine.LATEST:
        positions = np.indices(x.shape)[axis]
        return np.take_along_axis(x, np.maximum.accumulate(np.where(x != 0, positions, 0), axis), axis)
    assert combine
    return {Combine.SUM: np.add, Combine.MAX: np.maximum, Combine.XOR: np.bitwise_xor}[combine].accumulate(x, axis)
