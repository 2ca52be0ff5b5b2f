"""The emulator, with its race checks, beside TRITON_INTERPRET=1: the same kernels and inputs, and whole grids.

Neither side counts imports, and the emulator's does not count compiling to PTX. It does count parsing that PTX.
"""

import dataclasses
import math
import os
import subprocess
import sys
import time
import tracemalloc

from measure import ROOT, goal

from passlab.emulator import replay
from passlab.judge.compiling import Compiler
from passlab.judge.options import JudgeOptions
from passlab.model.jobs import ReplayJob
from passlab.model.target import SM_80, SM_90
from passlab.session.script import ScriptFile
from passlab.session.session import open_session
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain

KERNELS = ROOT / "benchmarks" / "three_kernels.py"
WHOLE_GRID = 1e6  # As a share of the work that a call usually gets.


def job_of(lab, name, arch):
    with open_session(lab, lab.host(Toolchain()), ScriptFile(str(KERNELS), (name, "cuda")), arch, fill=True) as session:
        (launch,) = session.capture.launches
        binary = Compiler(session, JudgeOptions()).compile(session.cell(launch)).binary
    return ReplayJob(binary, arch, launch.parameters, launch.calls[0], 1, math.inf, share_of_work=WHOLE_GRID)


def seconds(lab, job):
    replay.program_of.cache_clear()
    started = time.perf_counter()
    run = replay.emulate(job, lab.blobs)
    assert run.outputs and run.emulation.programs is None and not run.emulation.hazard, run
    return time.perf_counter() - started


def peak_bytes(lab, job, programs):
    tracemalloc.start()
    replay.emulate(dataclasses.replace(job, programs=tuple(range(programs))), lab.blobs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    met = []
    with Lab() as lab:
        for name in ("matmul", "softmax", "attention"):
            command, environment = [sys.executable, KERNELS, name, "cpu"], {**os.environ, "TRITON_INTERPRET": "1"}
            theirs = min(float(subprocess.check_output(command, env=environment)) for _ in range(2))
            for arch in (SM_80, SM_90):
                job = job_of(lab, name, arch)
                ours = min(seconds(lab, job) for _ in range(2))
                print(f"{name} for {arch}: {ours:.2f} s; the interpreter {theirs:.2f} s")
                met.append(goal(f"{name} for {arch}, speed over the interpreter's", theirs / ours, 3, at_least=True))
            if name == "softmax":
                ratio = peak_bytes(lab, job, 4000) / peak_bytes(lab, job, 400)
                met.append(goal("memory for ten times the programs", ratio, 1.05))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
