"""Matches a call's arguments with the parameters of a kernel's IR."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from passlab.ir.tree import Value
from passlab.ir.types import is_float, shaped
from passlab.model.doubts import Unmodelled
from passlab.model.launch import Argument, Call, Descriptor, Launch, Scalar, Tensor
from passlab.reference.machine import Record
from passlab.reference.memory import APART
from passlab.reference.memory_ops import Tiles
from passlab.reference.numbers import Undecidable, rounded, stored_dtype


def bind(launch: Launch, call: Call, values: Sequence[Value]) -> Iterator[tuple[str, Any]]:
    """For each of the IR's parameters, the name of the argument that it is part of, and its value."""
    waiting = list(values)
    for parameter in (each for each in launch.parameters if each.type != "constexpr"):
        for given in _flattened(call.arguments.get(parameter.name), waiting):
            element = shaped(waiting.pop(0).type).element
            if isinstance(given, Record):
                yield parameter.name, given
            elif is_float(element):
                yield parameter.name, rounded(np.array([given], np.float64), element)
            else:
                yield parameter.name, np.array([int(given) % (1 << 64)], np.uint64).astype(stored_dtype(element))


def _address(tensor: Tensor) -> int:
    return ((tensor.buffer + 1) << APART) + tensor.offset


def _flattened(argument: Argument | None, waiting: Sequence[Value]) -> list[Any]:
    if isinstance(argument, Scalar):
        return [argument.value]
    if isinstance(argument, Tensor):
        return [_address(argument)]
    if not isinstance(argument, Descriptor) or argument.round_to_tf32:
        raise Undecidable(Unmodelled.ARGUMENT)
    sizes = [*argument.shape, *argument.strides]
    if "tensordesc" in waiting[0].type:
        parts = tuple(np.array([each], np.int64) for each in (_address(argument.base), *sizes))
        return [Record(parts, Tiles(argument.pad_with_nan)), *sizes]
    flags = [
        value for value, slot in zip((argument.pad_with_nan, False), waiting[1 + len(sizes) :]) if slot.type == "i1"
    ]
    return [_address(argument.base), *sizes, *flags, *sizes]
