"""Launches a binary of any release."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Sequence

from passlab.model.compiled import Binary
from passlab.model.files import Blobs
from passlab.model.launch import Call, Parameter
from passlab.model.obstacles import CannotLoad, InvalidLaunch
from passlab.model.passing import CannotLaunch, TensorMap, pack_arguments
from passlab.model.target import Target, route
from passlab.worker.gpu.driver import CudaDriver, CudaError

_MAP_TYPES = {8: 10, 9: 8, 10: 9}  # The hardware and the driver number three element types differently.
_FLAGS_SINCE_3_7 = 2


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

    def run(
        self, parameters: Sequence[Parameter], call: Call, addresses: Sequence[int], seconds: float, timed: bool = False
    ) -> float | None:
        """Returns once the kernel has finished, with its microseconds if it is timed. `addresses` are its buffers'."""
        binary = self.binary
        if math.prod(call.grid) <= 0:
            return None
        blocks = math.prod(call.grid) * math.prod(binary.cluster)
        scratches = [self._scratch(size * blocks) for size in (binary.scratch, binary.profile_scratch)]
        packed = pack_arguments(binary, parameters, call, addresses, scratches, self.sizes, self._encode)
        shape = (call.grid, binary.cluster, binary.threads, binary.shared)
        if binary.dependent_launch:  # It may start before earlier work ends, such as the clearing of its buffers.
            self.driver.wait(seconds)
        try:
            with self.driver.stopwatch() if timed else contextlib.nullcontext():
                self.driver.launch(self.function, *shape, binary.cooperative, binary.dependent_launch, packed)
        except CudaError as error:
            if error.fault or not self.is_native:  # Through its PTX it has other needs than on its own GPU.
                raise
            raise CannotLaunch(InvalidLaunch(str(error))) from None
        self.driver.wait(seconds)
        for scratch in filter(None, scratches):
            self.driver.free(scratch)
        return self.driver.microseconds() if timed else None

    def _scratch(self, size: int) -> int:
        if not size:
            return 0
        address = self.driver.allocate(size)
        self.driver.clear(address, size)
        return address

    def _encode(self, given: TensorMap) -> bytes:
        mend_small = self.binary.descriptor_flags >= _FLAGS_SINCE_3_7  # Earlier launchers leave the driver's fault in.
        return self.driver.tensor_map(given._replace(element=_MAP_TYPES.get(given.element, given.element)), mend_small)
