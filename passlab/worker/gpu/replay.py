"""Runs recorded calls, each from a fresh copy of its buffers."""

from __future__ import annotations

import hashlib
import os

from passlab.model.codec import decode
from passlab.model.files import Blobs
from passlab.model.jobs import Replayed, ReplayJob
from passlab.model.wire import Channel, Message
from passlab.worker.gpu.driver import CudaDriver, CudaError
from passlab.worker.gpu.kernel import CannotLaunch, LoadedKernel

# Zeros on either side of each buffer, so that a read just outside it sees the same in every cell.
_MARGIN = 4096


def describe_device(channel: Channel, request: Message) -> None:
    try:
        channel.send({"device": CudaDriver().device()})
    except (OSError, CudaError) as error:
        channel.send({"device": None, "why": "no CUDA driver" if isinstance(error, OSError) else str(error)})


def replay_calls(channel: Channel, request: Message) -> None:
    """Serves jobs until one faults: that poisons the CUDA context, so the parent starts another process."""
    driver, blobs = CudaDriver(), Blobs(request["blobs"])
    while True:
        job = decode(ReplayJob, channel.receive()["job"])
        try:
            channel.send({"replayed": _replay(driver, blobs, job)})
        except CannotLaunch as error:
            channel.send({"replayed": Replayed(not_run=str(error))})
        except CudaError as error:
            outcome = Replayed(fault=str(error)) if error.is_fault else Replayed(not_run=f"CUDA refused: {error}")
            channel.send({"replayed": outcome})
            os._exit(0)


def _replay(driver: CudaDriver, blobs: Blobs, job: ReplayJob) -> Replayed:
    kernel = LoadedKernel(driver, job.binary, blobs, job.arch)
    buffers = job.call.buffers
    margin = _MARGIN if job.margins else 0
    addresses = [driver.allocate(max(buffer.size, 1) + 2 * margin) + margin for buffer in buffers]
    outputs: list[tuple[str, ...]] = []
    for _ in range(job.repeats):
        for address, buffer in zip(addresses, buffers):
            driver.clear(address - margin, buffer.size + 2 * margin)
            driver.upload(address, blobs.get(buffer.blob) if buffer.blob else b"")
        kernel.run(job.parameters, job.call, addresses, job.hang_seconds)
        contents = (driver.download(address, buffer.size) for address, buffer in zip(addresses, buffers))
        outputs.append(tuple(hashlib.sha256(data).hexdigest() if outputs else blobs.put(data) for data in contents))
    for address in addresses:
        driver.free(address - margin)
    return Replayed(outputs=outputs[0], steady=len(set(outputs)) == 1)
