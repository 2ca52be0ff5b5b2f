"""A runner that does as a test tells it. The binaries, calls and IR that it is given are a real compiler's."""

import dataclasses

import numpy as np

from passlab.model.cards import typical_device
from passlab.model.jobs import Replayed
from passlab.model.obstacles import DeviceError
from passlab.model.status import Depth
from passlab.model.target import SM_90


@dataclasses.dataclass(frozen=True)
class Writes:
    """`dst` becomes twice `src`, with `error` added to its first `count` elements."""

    error: float = 0
    count: int = 256
    steady_for: int = 1000  # Runs.


RIGHT, WRONG, OTHERWISE_WRONG = Writes(), Writes(error=100), Writes(error=-100)
FAULT = Replayed(fault=DeviceError("misaligned address"))


class ScriptedRunner:
    """`script` takes a job, and gives what it `Writes`, or the whole answer."""

    runs_scripts = False

    def __init__(self, lab, script, arch=SM_90, checks_through=Depth.BINARY, access=None):
        self.blobs, self.script, self.access = lab.blobs, script, access
        self.device, self.checks_through = typical_device(arch), checks_through
        self.jobs = []

    def run(self, job):
        self.jobs.append(job)
        answer = self.script(job)
        return answer if isinstance(answer, Replayed) else self._write(job, answer)

    def locate_fault(self, job):
        return self.access

    def _write(self, job, writes):
        outputs = [buffer.blob for buffer in job.call.buffers]
        src, dst = job.call.tensors["src"], job.call.tensors["dst"]
        values = 2 * np.frombuffer(self.blobs.get(outputs[src.buffer]), src.dtype)
        values[: writes.count] += writes.error
        outputs[dst.buffer] = self.blobs.put(values.astype(dst.dtype).tobytes())
        return Replayed(tuple(outputs), steady=job.repeats <= writes.steady_for)


def by_warps(answers, otherwise=RIGHT):
    return lambda job: answers.get(job.binary.threads // 32, otherwise)


def is_reassembled(job):
    return any(job.binary.cubin == each.cubin for each in job.binary.alternatives)
