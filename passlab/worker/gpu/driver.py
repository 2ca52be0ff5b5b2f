"""The few calls of the CUDA driver API that running a binary takes.

They go through ctypes, so they work under any Python and with any driver. The `cuda-bindings` package must match
the driver's major version, and torch pins its own choice of it.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import time
from collections.abc import Iterator, Sequence
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

from passlab.model.obstacles import DeviceError, Fault, Hang
from passlab.model.passing import TensorMap
from passlab.model.target import Device, Target

_NOT_READY = 600
_FAULTS = (700, 702, 710, 714, 715, 716, 717, 718, 719, 721)  # The kernel itself went wrong.
_MULTIPROCESSORS, _MAJOR, _MINOR, _SHARED_OPT_IN = 16, 75, 76, 97
_DYNAMIC_SHARED, _NON_PORTABLE_CLUSTER = 8, 14
_COOPERATIVE, _CLUSTER_DIMENSION, _DEPENDENT_LAUNCH = 2, 4, 6
_PROMOTE_128B = 2
_LARGER_THAN_THE_CACHE, _CLEARINGS = 256 << 20, 4


class CudaError(Exception):
    def __init__(self, message: str, fault: Fault | None) -> None:
        super().__init__(message)
        self.fault = fault  # None unless the kernel itself went wrong.


class _LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_uint), ("padding", c_uint), ("value", c_uint * 16))


class _LaunchConfig(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(_LaunchAttribute)),
        ("count", c_uint),
    )


class CudaDriver:
    """The first GPU, through its primary context, which torch uses too. Raises OSError where there is no driver."""

    def __init__(self) -> None:
        self._library = ctypes.CDLL("libcuda.so.1")
        self._call("cuInit", 0)
        self._device = c_int()
        self._call("cuDeviceGet", byref(self._device), 0)
        self._context: c_void_p | None = None

    def _call(self, name: str, *arguments: Any) -> None:
        self._check(getattr(self._library, name)(*arguments))

    def _in_context(self, name: str, *arguments: Any) -> None:
        if self._context is None:
            self._context = c_void_p()
            self._call("cuDevicePrimaryCtxRetain", byref(self._context), self._device)
        self._call("cuCtxSetCurrent", self._context)
        self._call(name, *arguments)

    def _check(self, code: int) -> None:
        if code:
            text = ctypes.c_char_p()
            self._library.cuGetErrorString(code, byref(text))
            message = (text.value or b"CUDA error %d" % code).decode()
            raise CudaError(message, DeviceError(message) if code in _FAULTS else None)

    def _attribute(self, which: int) -> int:
        value = c_int()
        self._call("cuDeviceGetAttribute", byref(value), which, self._device)
        return value.value

    def device(self) -> Device:
        name, memory = ctypes.create_string_buffer(256), c_size_t()
        self._call("cuDeviceGetName", name, len(name), self._device)
        self._call("cuDeviceTotalMem_v2", byref(memory), self._device)
        arch = Target.sm(10 * self._attribute(_MAJOR) + self._attribute(_MINOR))
        units, shared = self._attribute(_MULTIPROCESSORS), self._attribute(_SHARED_OPT_IN)
        return Device(arch, name.value.decode(), units, shared, memory.value)

    def allocate(self, size: int) -> int:
        address = c_uint64()
        self._in_context("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value

    def free(self, address: int) -> None:
        self._in_context("cuMemFree_v2", c_uint64(address))

    def clear(self, address: int, size: int) -> None:
        self._in_context("cuMemsetD8_v2", c_uint64(address), ctypes.c_ubyte(0), c_size_t(size))

    def upload(self, address: int, data: bytes) -> None:
        if data:
            self._in_context("cuMemcpyHtoD_v2", c_uint64(address), data, c_size_t(len(data)))

    def download(self, address: int, size: int) -> bytearray:
        data = bytearray(size)
        if size:
            self._in_context("cuMemcpy", (ctypes.c_char * size).from_buffer(data), c_uint64(address), c_size_t(size))
        return data

    def load(self, image: bytes, name: str, shared: int, blocks_in_cluster: int) -> c_void_p:
        """`image` is a cubin, or PTX for the driver to assemble."""
        module, function = c_void_p(), c_void_p()
        self._in_context("cuModuleLoadData", byref(module), image + b"\0")
        self._call("cuModuleGetFunction", byref(function), module, name.encode())
        if shared > 48 * 1024:
            self._call("cuFuncSetAttribute", function, _DYNAMIC_SHARED, shared)
        if blocks_in_cluster > 8:
            self._call("cuFuncSetAttribute", function, _NON_PORTABLE_CLUSTER, 1)
        return function

    def launch(
        self,
        function: c_void_p,
        grid: Sequence[int],
        cluster: Sequence[int],
        threads: int,
        shared: int,
        cooperative: bool,
        dependent: bool,
        parameters: Sequence[bytes],
    ) -> None:
        wanted = [(_CLUSTER_DIMENSION, tuple(cluster))] if max(cluster) > 1 else []
        wanted += [(_COOPERATIVE, (1,))] if cooperative else []
        wanted += [(_DEPENDENT_LAUNCH, (1,))] if dependent else []
        attributes = (_LaunchAttribute * 3)(*(_LaunchAttribute(which, 0, value) for which, value in wanted))
        blocks = tuple(programs * side for programs, side in zip(grid, cluster))
        config = _LaunchConfig(blocks, (threads, 1, 1), shared, None, attributes, len(wanted))
        held = [ctypes.create_string_buffer(parameter) for parameter in parameters]
        pointers = (c_void_p * (len(held) or 1))(*map(ctypes.addressof, held))
        self._in_context("cuLaunchKernelEx", byref(config), function, pointers, None)

    def wait(self, seconds: float) -> None:
        started = time.monotonic()
        while (code := self._library.cuStreamQuery(None)) == _NOT_READY:
            waited = time.monotonic() - started
            if waited > seconds:
                raise CudaError("the kernel hangs", Hang(seconds))
            if waited > 0.002:
                time.sleep(0.001)
        self._check(code)

    @functools.cached_property
    def _clock(self) -> tuple[int, c_void_p, c_void_p]:
        start, end = c_void_p(), c_void_p()
        for event in (start, end):
            self._in_context("cuEventCreate", byref(event), 0)
        return self.allocate(_LARGER_THAN_THE_CACHE), start, end

    @contextlib.contextmanager
    def stopwatch(self) -> Iterator[None]:
        """Clearing memory first empties the cache, and keeps the GPU busy until the launch has been queued."""
        ballast, start, end = self._clock
        for _ in range(_CLEARINGS):
            self.clear(ballast, _LARGER_THAN_THE_CACHE)
        self._call("cuEventRecord", start, None)
        yield
        self._call("cuEventRecord", end, None)

    def microseconds(self) -> float:
        """By the stopwatch, once the GPU is idle."""
        milliseconds = ctypes.c_float()
        self._call("cuEventElapsedTime", byref(milliseconds), *self._clock[1:])
        return 1000 * milliseconds.value

    def tensor_map(self, given: TensorMap, mend_small: bool) -> bytes:
        """Its element type must be numbered as the driver does it."""
        address, element_type, shape, byte_strides, box, swizzle, pad_with_nan = given
        space = ctypes.create_string_buffer(256)
        start = -ctypes.addressof(space) % 128
        sizes = ((c_uint64 * 5)(*shape), (c_uint64 * 5)(*byte_strides), (c_uint * 5)(*box), (c_uint * 5)(*[1] * 5))
        where = (c_void_p(ctypes.addressof(space) + start), element_type, len(shape), c_void_p(address))
        self._in_context("cuTensorMapEncodeTiled", *where, *sizes, 0, swizzle, _PROMOTE_128B, int(pad_with_nan))
        encoded = bytearray(space.raw[start : start + 128])
        version = c_int()
        self._call("cuDriverGetVersion", byref(version))
        span = sum((side - 1) * stride for side, stride in zip(shape[1:], byte_strides))
        if mend_small and version.value <= 13010 and span < 128 * 1024:
            encoded[10] &= ~0x20  # These drivers set bit 85 wrongly for small tensors.
        return bytes(encoded)
