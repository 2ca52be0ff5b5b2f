"""Runs recorded calls, each from a fresh copy of its buffers."""

from __future__ import annotations

import functools
import hashlib
import os

from passlab.model.errors import PasslabError
from passlab.model.files import Blobs
from passlab.model.jobs import Replayed, ReplayJob
from passlab.model.messages import DeviceFound, Errand
from passlab.model.obstacles import LaunchRefused
from passlab.model.passing import CannotLaunch
from passlab.model.wire import Channel
from passlab.worker.gpu.driver import CudaDriver, CudaError
from passlab.worker.gpu.kernel import LoadedKernel

# Zeros on either side of each buffer, so that a read just outside it sees the same in every cell.
_MARGIN = 4096
_NO_DEVICE = "no CUDA-capable device is detected"  # As with an empty CUDA_VISIBLE_DEVICES.


def describe_device(channel: Channel, errand: Errand) -> None:
    """A driver that has no device to offer is in order. One that does not start is not."""
    try:
        device = CudaDriver().device()
    except OSError as error:
        if os.path.exists("/dev/nvidiactl"):  # Under WSL, /dev/dxg is there for any maker's GPU.
            raise PasslabError(str(error)) from None
        device = None
    except CudaError as error:
        if str(error) != _NO_DEVICE:
            raise PasslabError(str(error)) from None
        device = None
    channel.send(DeviceFound(device))


def replay_call(channel: Channel, job: ReplayJob) -> None:
    """An error poisons the CUDA context, so this process then ends, and the parent starts another."""
    driver = _driver()
    try:
        channel.send(_replay(driver, channel.blobs, job))
    except CannotLaunch as error:
        channel.send(Replayed(not_run=error.obstacle))
    except CudaError as error:
        channel.send(Replayed(fault=error.fault) if error.fault else Replayed(not_run=LaunchRefused(str(error))))
        os._exit(0)


@functools.cache
def _driver() -> CudaDriver:
    return CudaDriver()


def _replay(driver: CudaDriver, blobs: Blobs, job: ReplayJob) -> Replayed:
    kernel = LoadedKernel(driver, job.binary, blobs, job.arch)
    buffers = job.call.buffers
    margin = _MARGIN if job.margins else 0
    addresses = [driver.allocate(max(buffer.size, 1) + 2 * margin) + margin for buffer in buffers]
    outputs: list[tuple[str, ...]] = []
    run = functools.partial(kernel.run, job.parameters, job.call, addresses, job.hang_seconds)

    def fill() -> None:
        for address, buffer in zip(addresses, buffers):
            driver.clear(address - margin, buffer.size + 2 * margin)
            driver.upload(address, blobs.get(buffer.blob) if buffer.blob else b"")

    if job.timed:
        fill()
        run()
        replayed = Replayed(microseconds=tuple(filter(None, (run(timed=True) for _ in range(job.repeats)))))
    else:
        for _ in range(job.repeats):
            fill()
            run()
            contents = (driver.download(address, buffer.size) for address, buffer in zip(addresses, buffers))
            outputs.append(tuple(hashlib.sha256(data).hexdigest() if outputs else blobs.put(data) for data in contents))
        replayed = Replayed(outputs=outputs[0], steady=len(set(outputs)) == 1)
    for address in addresses:
        driver.free(address - margin)
    return replayed
