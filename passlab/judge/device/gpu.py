"""Runs recorded calls on the GPU, away from the script that made them."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import shutil
import time
from collections.abc import Iterator

from passlab.model.codec import decode, digest
from passlab.model.jobs import Replayed, ReplayJob
from passlab.model.launch import Call, Location
from passlab.model.outcome import Result
from passlab.toolchain.lab import Lab
from passlab.toolchain.process import Ended, Process

REPEATS = 3
_JOBS_FOR_A_WORKER = 500  # It never unloads a binary.
_SET_UP_SECONDS = 120  # Beyond the kernel's own time: a context, assembling PTX, copies.


class Replayer:
    """Keeps one GPU worker until a fault poisons it."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._worker: Process | None = None
        self._seen: dict[str, Replayed] = {}
        self._served = 0

    @classmethod
    @contextlib.contextmanager
    def borrow(cls, lab: Lab) -> Iterator[Replayer]:
        """A CUDA context takes longer to make than most cases take to run, so the lab keeps those that are idle."""
        idle: list[Replayer] = lab.once("replayers", list, lasting=True)
        try:
            replayer = idle.pop()
        except IndexError:
            replayer = cls(lab)
        yield replayer
        replayer._seen.clear()
        idle.append(replayer)

    def job(self, result: Result, call: Call, repeats: int = REPEATS) -> ReplayJob:
        assert result.binary and result.cell.launch
        parameters = result.cell.launch.parameters
        seconds = self.lab.limits.run_seconds or self.lab.limits.compile_seconds
        return ReplayJob(result.binary, result.cell.arch, parameters, call, repeats, seconds)

    def run(self, result: Result, call: Call, repeats: int = REPEATS) -> Replayed:
        job = self.job(result, call, repeats)
        key = digest(job)
        if key not in self._seen:
            self._seen[key] = self._run(job)
        return self._seen[key]

    def _run(self, job: ReplayJob) -> Replayed:
        self._worker = self._worker or self.lab.gpu_worker("replay")
        self._worker.send({"job": job})
        try:
            replayed = decode(Replayed, self._worker.receive(_deadline(job))["replayed"])
        except Ended as ended:
            replayed = Replayed(not_run=f"the GPU worker ended with {ended.how}")
        self._served += 1
        if replayed.fault or replayed.not_run or self._served % _JOBS_FOR_A_WORKER == 0:
            self.close()
        return replayed

    def close(self) -> None:
        if self._worker:
            with self._worker:
                self._worker = None

    def fault_line(self, result: Result, call: Call) -> tuple[str, Location] | None:
        """What compute-sanitizer says of a faulting call, if it is installed and can tell."""
        home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        sanitizer = shutil.which("compute-sanitizer") or shutil.which("compute-sanitizer", path=f"{home}/bin")
        if sanitizer is None or result.binary is None or not call.has_data:
            return None
        job = dataclasses.replace(self.job(result, call, repeats=1), margins=False)
        report = self.lab.scratch / f"sanitizer-{digest(job)}"
        if not report.exists():
            report.touch()
            with self.lab.start(under=[sanitizer, "--print-limit", "1", "--log-file", str(report)]) as process:
                process.send({"do": "replay"})
                process.send({"job": job})
                try:
                    process.receive(_deadline(job))
                except Ended:
                    return None
                process.channel.close()
        return read_sanitizer(report.read_text(errors="replace"), self.lab.blobs.text(result.binary.ptx))


def _deadline(job: ReplayJob) -> float:
    return time.monotonic() + job.repeats * job.hang_seconds + _SET_UP_SECONDS


def read_sanitizer(report: str, ptx: str) -> tuple[str, Location] | None:
    """It names a file without its folder, which the PTX still has."""
    found = re.search(r"^=+ (.+)\n=+ +at .*? in (.+):(\d+)$", report, re.M)
    if found is None:
        return None
    files = ("/".join(filter(None, parts)) for parts in re.findall(r'\.file\s+\d+ "(.*?)"(?: "(.*)")?', ptx))
    file = next((path for path in files if path.endswith("/" + found[2])), found[2])
    return found[1].strip(), Location(file, int(found[3]))
