"""Workers that replay one job after another."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass

from passlab.model.jobs import EmulateJob, Replayed, ReplayJob
from passlab.model.messages import Errand
from passlab.model.obstacles import WorkerEnded
from passlab.model.wire import expect
from passlab.toolchain.lab import Lab
from passlab.toolchain.process import Ended, Process

_JOBS_FOR_A_WORKER = 500  # One on a GPU never unloads a binary.


@dataclass
class _Worker:
    process: Process
    served: int = 0


class Workers:
    """A worker takes longer to start than most cases take to run, so it is kept until a job goes badly."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._idle: list[_Worker] = []

    def run(self, job: ReplayJob | EmulateJob, seconds: float) -> Replayed:
        try:
            worker = self._idle.pop()
        except IndexError:
            worker = _Worker(self.lab.device_worker(Errand.SERVE))
        with contextlib.ExitStack() as ending:
            ending.enter_context(worker.process)
            replayed = replay_in(worker.process, job, seconds)
            worker.served += 1
            if not (replayed.fault or replayed.not_run) and worker.served < _JOBS_FOR_A_WORKER:
                ending.pop_all()
                self._idle.append(worker)
        return replayed


def replay_in(worker: Process, job: ReplayJob | EmulateJob, seconds: float) -> Replayed:
    worker.send(job)
    try:
        return expect(Replayed, worker.receive(time.monotonic() + seconds))
    except Ended as ended:
        return Replayed(not_run=WorkerEnded(ended.how))
