"""The real GPU as a runner."""

from __future__ import annotations

import dataclasses
import os
import re
import shutil

from passlab.judge.device.runner import Runner
from passlab.judge.device.workers import Workers, replay_in
from passlab.model.codec import digest
from passlab.model.jobs import Replayed, ReplayJob
from passlab.model.launch import Location
from passlab.model.obstacles import BadAccess
from passlab.model.status import Depth
from passlab.model.target import Device
from passlab.model.transcript import Sanitized
from passlab.toolchain.lab import Lab

_SET_UP_SECONDS = 120  # Beyond the kernel's own time: a context, assembling PTX, copies.


def find_runner(lab: Lab) -> Runner | None:
    """The device that this machine has, if any."""
    gpu = lab.gpu()
    return lab.once("gpu runner", lambda: GpuRunner(lab, gpu), lasting=True) if gpu else None


class GpuRunner:
    checks_through = Depth.BINARY
    runs_scripts = True

    def __init__(self, lab: Lab, device: Device) -> None:
        self.lab, self.device = lab, device
        self._workers = Workers(lab)

    def run(self, job: ReplayJob) -> Replayed:
        return self._workers.run(job, _seconds_for(job))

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
                replay_in(process, job, _seconds_for(job))
                process.channel.close()
            if self.lab.transcript:
                self.lab.transcript(Sanitized(report.read_text(errors="replace")))
        return read_sanitizer(report.read_text(errors="replace"), self.lab.blobs.text(job.binary.ptx))


def _seconds_for(job: ReplayJob) -> float:
    return job.repeats * job.hang_seconds + _SET_UP_SECONDS


def read_sanitizer(report: str, ptx: str) -> BadAccess | None:
    """The access that compute-sanitizer objects to. It names a file without its folder, which the PTX still has."""
    found = re.search(r"^=+ (.+)\n=+ +at .*? in (.+):(\d+)$", report, re.M)
    if found is None:
        return None
    files = ("/".join(filter(None, parts)) for parts in re.findall(r'\.file\s+\d+ "(.*?)"(?: "(.*)")?', ptx))
    file = next((path for path in files if path.endswith("/" + found[2])), found[2])
    return BadAccess(found[1].strip(), Location(file, int(found[3])))
