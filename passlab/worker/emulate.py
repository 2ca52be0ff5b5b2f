"""Runs recorded calls on the emulator."""

from __future__ import annotations

import os
import resource

from passlab.model.files import Blobs
from passlab.model.jobs import EmulateJob
from passlab.model.wire import Channel


def emulate_call(channel: Channel, job: EmulateJob) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Read when NumPy is imported. The other cores have jobs of their own.
    from passlab.emulator.replay import emulate

    hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
    limit = job.memory_bytes if hard == resource.RLIM_INFINITY else min(job.memory_bytes, hard)
    resource.setrlimit(resource.RLIMIT_DATA, (limit, hard))
    channel.send(emulate(job.replay, Blobs(job.blobs) if job.blobs else channel.blobs))
