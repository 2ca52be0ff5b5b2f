"""The emulator as a runner."""

from __future__ import annotations

import dataclasses

from passlab.judge.device.workers import Workers
from passlab.model.cards import typical_device
from passlab.model.codec import digest
from passlab.model.jobs import EmulateJob, Replayed, ReplayJob
from passlab.model.obstacles import BadAccess
from passlab.model.status import Depth
from passlab.model.target import SM_90
from passlab.toolchain.lab import Lab

_SET_UP_SECONDS = 60  # Beyond the kernel's own time: parsing, and copies.


class EmulatorRunner:
    checks_through = Depth.PTX
    runs_scripts = False
    device = dataclasses.replace(typical_device(SM_90), name="the emulator")

    def __init__(self, lab: Lab) -> None:
        self.lab, self._workers = lab, Workers(lab)

    @classmethod
    def of(cls, lab: Lab) -> EmulatorRunner:
        return lab.once("emulator", lambda: cls(lab), lasting=True)

    def run(self, job: ReplayJob) -> Replayed:
        """It always gives the same answer, so a job is run once, however often it is asked for."""

        def emulate() -> Replayed:
            with self.lab.slots:
                task = EmulateJob(job, self.lab.limits.memory_bytes)
                return self._workers.run(task, job.hang_seconds + _SET_UP_SECONDS)

        return self.lab.once(("emulated", digest(job)), emulate)

    def locate_fault(self, job: ReplayJob) -> BadAccess | None:
        """Its faults say where they are."""
        return None
