"""The real GPU as a runner."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import shutil
import time
from dataclasses import dataclass

from passlab.judge.device.runner import Runner
from passlab.model.codec import digest
from passlab.model.jobs import Replayed, ReplayJob
from passlab.model.launch import Location
from passlab.model.messages import Errand
from passlab.model.obstacles import BadAccess, WorkerEnded
from passlab.model.status import Depth
from passlab.model.target import Device
from passlab.model.transcript import Sanitized
from passlab.model.wire import expect
from passlab.toolchain.lab import Lab
from passlab.toolchain.process import Ended, Process

_JOBS_FOR_A_WORKER = 500  # It never unloads a binary.
_SET_UP_SECONDS = 120  # Beyond the kernel's own time: a context, assembling PTX, copies.


def find_runner(lab: Lab) -> Runner | None:
    """The device that this machine has, if any."""
    gpu = lab.gpu()
    return lab.once("gpu runner", lambda: GpuRunner(lab, gpu), lasting=True) if gpu else None


@dataclass
class _Worker:
    process: Process
    served: int = 0


class GpuRunner:
    """A CUDA context takes longer to make than most cases take to run, so a worker is kept until a fault poisons it."""

    checks_through = Depth.BINARY
    runs_scripts = True

    def __init__(self, lab: Lab, device: Device) -> None:
        self.lab, self.device = lab, device
        self._idle: list[_Worker] = []

    def run(self, job: ReplayJob) -> Replayed:
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = _Worker(self.lab.gpu_worker(Errand.SERVE))
        with contextlib.ExitStack() as ending:
            ending.enter_context(worker.process)
            replayed = _replay(worker.process, job)
            worker.served += 1
            if not (replayed.fault or replayed.not_run) and worker.served < _JOBS_FOR_A_WORKER:
                ending.pop_all()
                self._idle.append(worker)
        return replayed

    def locate_fault(self, job: ReplayJob) -> BadAccess | None:
        home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        sanitizer = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=f"{home}/bin")
        if sanitizer is None:
            return None
        job = dataclasses.replace(job, margins=False)
        report = self.lab.scratch / f"sanitizer-{digest(job)}"
        if not report.exists():
            report.touch()
            with self.lab.start(under=[sanitizer, "--print-limit", "1", "--log-file", str(report)]) as process:
                _replay(process, job)
                process.channel.close()
            if self.lab.transcript:
                self.lab.transcript(Sanitized(report.read_text(errors="replace")))
        return read_sanitizer(report.read_text(errors="replace"), self.lab.blobs.text(job.binary.ptx))


def _replay(worker: Process, job: ReplayJob) -> Replayed:
    worker.send(job)
    try:
        return expect(Replayed, worker.receive(time.monotonic() + job.repeats * job.hang_seconds + _SET_UP_SECONDS))
    except Ended as ended:
        return Replayed(not_run=WorkerEnded(ended.how))


def read_sanitizer(report: str, ptx: str) -> BadAccess | None:
    """The access that compute-sanitizer objects to. It names a file without its folder, which the PTX still has."""
    found = re.search(r"^=+ (.+)\n=+ +at .*? in (.+):(\d+)$", report, re.M)
    if found is None:
        return None
    files = ("/".join(filter(None, parts)) for parts in re.findall(r'\.file\s+\d+ "(.*?)"(?: "(.*)")?', ptx))
    file = next((path for path in files if path.endswith("/" + found[2])), found[2])
    return BadAccess(found[1].strip(), Location(file, int(found[3])))
