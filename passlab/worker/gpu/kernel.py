"""Launches a binary of any release, passing arguments as that release's own launcher would."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterator, Sequence

from passlab.model.compiled import Binary
from passlab.model.files import Blobs
from passlab.model.launch import Call, Descriptor, Parameter, Scalar, Tensor
from passlab.model.obstacles import CannotLoad, CannotPass, InvalidLaunch, Obstacle, ParameterCount
from passlab.model.target import Target, route
from passlab.worker.gpu.driver import CudaDriver, CudaError

_FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}
_MAP_TYPES = {8: 10, 9: 8, 10: 9}  # The hardware and the driver number three element types differently.
_MAP_TF32 = 11
_FLAGS_SINCE_3_7 = 2


class CannotLaunch(Exception):
    """passlab or this GPU cannot run the binary, which says nothing about the kernel."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle)
        self.obstacle = obstacle


class LoadedKernel:
    def __init__(self, driver: CudaDriver, binary: Binary, blobs: Blobs, arch: Target) -> None:
        self.driver, self.binary = driver, binary
        ptx = blobs.text(binary.ptx)
        header = ptx[ptx.index(f".entry {binary.name}") :].partition(")")[0]
        declared = re.findall(r"\.param[^,]*?\.[a-z](\d+)\b[^,\[]*(?:\[(\d+)\])?", header)
        self.sizes = [max(int(bits) // 8, 1) * int(count or 1) for bits, count in declared]
        through_ptx = route(arch, driver.device().arch) == "ptx"
        self.is_native = arch == driver.device().arch
        image = ptx.encode() if through_ptx else blobs.get(binary.cubin)
        try:
            self.function = driver.load(image, binary.name, binary.shared, math.prod(binary.cluster))
        except CudaError as error:
            raise CannotLaunch(CannotLoad(str(error), through_ptx)) from None

    def run(self, parameters: Sequence[Parameter], call: Call, addresses: Sequence[int], seconds: float) -> None:
        """Returns once the kernel has finished. `addresses` are those of the call's buffers."""
        binary = self.binary
        if math.prod(call.grid) <= 0:
            return
        values = list(self._values(parameters, call, addresses))
        hidden = len(self.sizes) - len(values)  # Scratch pointers: none, one or two, by release.
        if not 0 <= hidden <= 2:
            raise CannotLaunch(ParameterCount(taken=len(self.sizes), given=len(values)))
        blocks = math.prod(call.grid) * math.prod(binary.cluster)
        scratches = [self._scratch(size * blocks) for size in (binary.scratch, binary.profile_scratch)]
        packed = [_pack(value, size) for value, size in zip([*values, *scratches], self.sizes)]
        shape = (call.grid, binary.cluster, binary.threads, binary.shared)
        if binary.dependent_launch:  # It may start before earlier work ends, such as the clearing of its buffers.
            self.driver.wait(seconds)
        try:
            self.driver.launch(self.function, *shape, binary.cooperative, binary.dependent_launch, packed)
        except CudaError as error:
            if error.fault or not self.is_native:  # Through its PTX it has other needs than on its own GPU.
                raise
            raise CannotLaunch(InvalidLaunch(str(error))) from None
        self.driver.wait(seconds)
        for scratch in filter(None, scratches):
            self.driver.free(scratch)

    def _scratch(self, size: int) -> int:
        if not size:
            return 0
        address = self.driver.allocate(size)
        self.driver.clear(address, size)
        return address

    def _values(self, parameters: Sequence[Parameter], call: Call, addresses: Sequence[int]) -> Iterator[int | bytes]:
        maps = iter(self.binary.tensor_maps)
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
                if self.binary.tensor_maps:
                    yield self._tensor_map(argument, address, next(maps))
                else:
                    flags = (argument.pad_with_nan, argument.round_to_tf32)[: self.binary.descriptor_flags]
                    yield from (address, *argument.shape, *argument.strides, *flags)
                yield from (*argument.shape, *argument.strides)
            else:
                raise CannotLaunch(CannotPass(parameter.name))

    def _tensor_map(self, descriptor: Descriptor, address: int, layout: dict[str, object]) -> bytes:
        kind, size, swizzle, box = (layout[name] for name in ("elem_type", "elem_size", "swizzle", "block_size"))
        assert isinstance(kind, int) and isinstance(size, int) and isinstance(swizzle, int) and isinstance(box, list)
        shape = list(reversed(descriptor.shape))
        shape[0] *= 2 if layout.get("fp4_padded") else 1
        strides = [size * stride for stride in reversed(descriptor.strides[:-1])]
        kind = _MAP_TF32 if descriptor.round_to_tf32 else _MAP_TYPES.get(kind, kind)
        mend_small = self.binary.descriptor_flags >= _FLAGS_SINCE_3_7  # Earlier launchers leave the driver's fault in.
        return self.driver.tensor_map(
            address, kind, shape, strides, box[::-1], swizzle, descriptor.pad_with_nan, mend_small
        )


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
