"""How a call's arguments become a kernel's parameters, as the launcher of its release would pass them."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from passlab.model.compiled import Binary
from passlab.model.launch import Call, Descriptor, Parameter, Scalar, Tensor
from passlab.model.obstacles import CannotPass, Obstacle, ParameterCount

_FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}
_TF32 = 11


class CannotLaunch(Exception):
    """passlab or this device cannot run the binary, which says nothing about the kernel."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle)
        self.obstacle = obstacle


class TensorMap(NamedTuple):
    """Sizes come fastest dimension first, and that dimension has no stride."""

    address: int
    element: int  # As the ISA numbers the types.
    shape: Sequence[int]
    strides: Sequence[int]  # In bytes.
    box: Sequence[int]
    swizzle: int
    pad_with_nan: bool


def pack_arguments(
    binary: Binary,
    parameters: Sequence[Parameter],
    call: Call,
    addresses: Sequence[int],
    scratches: Sequence[int],
    sizes: Sequence[int],
    encode: Callable[[TensorMap], bytes],
) -> list[bytes]:
    """`addresses` are those of the call's buffers, and `sizes` those of the parameters that the PTX declares."""
    values = list(_values(binary, parameters, call, addresses, encode))
    if not 0 <= len(sizes) - len(values) <= len(scratches):  # A release has none, one or two scratch pointers.
        raise CannotLaunch(ParameterCount(taken=len(sizes), given=len(values)))
    return [_pack(value, size) for value, size in zip([*values, *scratches], sizes)]


def _values(
    binary: Binary,
    parameters: Sequence[Parameter],
    call: Call,
    addresses: Sequence[int],
    encode: Callable[[TensorMap], bytes],
) -> Iterator[int | bytes]:
    layouts = iter(binary.tensor_maps)
    for parameter in parameters:
        argument = call.arguments.get(parameter.name)
        if parameter.type == "constexpr":
            continue
        if isinstance(argument, Tensor):
            yield addresses[argument.buffer] + argument.offset
        elif isinstance(argument, Scalar):
            yield _scalar(argument.value, parameter.type)
        elif isinstance(argument, Descriptor):
            address = addresses[argument.base.buffer] + argument.base.offset
            if binary.tensor_maps:
                yield encode(_tensor_map(argument, address, next(layouts)))
            else:
                flags = (argument.pad_with_nan, argument.round_to_tf32)[: binary.descriptor_flags]
                yield from (address, *argument.shape, *argument.strides, *flags)
            yield from (*argument.shape, *argument.strides)
        else:
            raise CannotLaunch(CannotPass(parameter.name))


def _tensor_map(descriptor: Descriptor, address: int, layout: dict[str, Any]) -> TensorMap:
    shape = list(reversed(descriptor.shape))
    shape[0] *= 2 if layout.get("fp4_padded") else 1
    strides = [layout["elem_size"] * stride for stride in reversed(descriptor.strides[:-1])]
    element = _TF32 if descriptor.round_to_tf32 else layout["elem_type"]
    box = layout["block_size"][::-1]
    return TensorMap(address, element, shape, strides, box, layout["swizzle"], descriptor.pad_with_nan)


def _scalar(value: float, kind: str) -> int | bytes:
    if kind == "bf16":
        return _float(value, "<f")[2:]
    return _float(value, _FLOAT_FORMATS[kind]) if kind in _FLOAT_FORMATS else int(value)


def _float(value: float, layout: str) -> bytes:
    try:
        return struct.pack(layout, value)
    except OverflowError:
        return struct.pack(layout, math.copysign(math.inf, value))


def _pack(value: int | bytes, size: int) -> bytes:
    return value.ljust(size, b"\0") if isinstance(value, bytes) else (value % 256**size).to_bytes(size, "little")
