"""Runs a script on a real GPU, with each launch served by the binary that the parent chooses."""

from __future__ import annotations

import collections
import os
from typing import Any, NoReturn

import torch

from passlab.model.jobs import CaptureJob
from passlab.model.launch import Buffer, Call
from passlab.model.messages import GaveUp, LaunchFaulted, Launching, LaunchRan, MoreConfigs
from passlab.model.obstacles import CannotRun, LaunchRefused, NoBinary
from passlab.model.passing import CannotLaunch
from passlab.model.wire import Channel
from passlab.worker.capture import pretend_cuda
from passlab.worker.capture.arguments import Describer
from passlab.worker.capture.recorder import Recorder
from passlab.worker.gpu.driver import CudaDriver, CudaError
from passlab.worker.gpu.kernel import LoadedKernel


class LiveRecorder(Recorder):
    def __init__(self, channel: Channel, job: CaptureJob) -> None:
        super().__init__(channel, job)
        self.driver = CudaDriver()
        self._kernels: dict[str, LoadedKernel] = {}
        self._announced: dict[str, int] = {}
        self._ran: set[str] = set()
        self._usable: collections.Counter[int] = collections.Counter()
        self._probed: list[str] | None = None
        self._tried: set[tuple[int, int]] = set()
        if self.driver.device().arch != job.device.arch:
            pretend_cuda.answer_as(job.device)
        torch.manual_seed(0)

    def read(self, address: int, size: int) -> bytes | bytearray | memoryview:
        return self.driver.download(address, size)

    def mark(self, buffer: Buffer, tensor: Any) -> Buffer:
        return buffer

    def on_host(self, call: Call, describer: Describer) -> tuple[str, ...]:
        return ()  # `before_call` raises, as Triton does.

    def make_tensor_map(self) -> None:
        self._end(GaveUp(CannotRun.HOST_TENSOR_MAP))

    def before_call(self, key: str, describer: Describer) -> None:
        if not all(tensor.is_cuda or tensor.is_pinned() for tensor in describer.owners):
            raise RuntimeError("a pointer argument cannot be accessed from Triton (cpu tensor?)")
        if any(tensor.is_cuda and tensor.device.index != 0 for tensor in describer.owners):
            self._end(GaveUp(CannotRun.OTHER_GPU))
        if torch.cuda.is_current_stream_capturing():
            self._end(GaveUp(CannotRun.CUDA_GRAPH))
        torch.cuda.synchronize()  # So that a fault in torch's own work is raised as the script's.

    def call(self, key: str, src: Any, grid: tuple[Any, ...], stream: int | None, values: Any) -> None:
        super().call(key, src, grid, stream, values)
        if self.tuning.only_noting:
            self._announce(key)

    def _announce(self, key: str) -> None:
        launch = self.launches[key]
        if self._announced.get(key) != len(launch.calls):
            self._announced[key] = len(launch.calls)
            self.channel.send(Launching(launch))

    def perform(self, key: str, call: Call, describer: Describer, stream: int | None) -> None:
        launch = self.launches[key]
        self._announce(key)
        if self._probed is not None:
            self._probed.append(key)
            return
        binary = self.build(key).binary
        if binary is None:
            self._end(GaveUp(NoBinary(launch.kernel)))
        try:
            if key not in self._kernels:
                self._kernels[key] = LoadedKernel(self.driver, binary, self.blobs, self.job.device.arch)
            self._kernels[key].run(launch.parameters, call, describer.addresses, self.job.hang_seconds)
        except CannotLaunch as error:
            self._end(GaveUp(error.obstacle))
        except CudaError as error:
            self._end(LaunchFaulted(key, call, error.fault) if error.fault else GaveUp(LaunchRefused(str(error))))
        if key not in self._ran:
            self._ran.add(key)
            self.channel.send(LaunchRan(key))

    def time_config(self, tuner: Any, config: Any, try_it: Any) -> float:
        """Of the configs that have a binary, the one at position `pick` is made the fastest.

        Only its trial runs, so that the trial's writes show, and another config's fault does not end the script.
        """
        if (id(tuner), id(config)) in self._tried:  # The same tuner, for another key.
            self._tried = {pair for pair in self._tried if pair[0] != id(tuner)}
            self._usable[id(tuner)] = 0
        self._tried.add((id(tuner), id(config)))
        self._probed = []
        try:
            try_it()
            if not all(self.build(key).binary for key in self._probed):
                return float("inf")
        finally:
            self._probed = None
        position = self._usable[id(tuner)]
        self._usable[id(tuner)] += 1
        if position > self.job.pick:
            self.channel.send(MoreConfigs())
        if position == self.job.pick:
            try_it()
        return 0.0 if position == self.job.pick else 1.0 + position

    def _end(self, message: GaveUp | LaunchFaulted) -> NoReturn:
        """A fault poisons the CUDA context, and a script could catch an exception; so the process just stops."""
        self.ask(message)
        os.abort()
