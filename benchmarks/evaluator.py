"""The reference evaluator beside TRITON_INTERPRET=1, on the same kernels and inputs. Neither side counts imports."""

import dataclasses
import os
import subprocess
import sys
import time
import tracemalloc

from measure import ROOT, goal

from passlab.ir.parser import parse
from passlab.model.target import SM_90
from passlab.reference.evaluate import Task, evaluate
from passlab.session.script import ScriptFile
from passlab.session.session import open_session
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain

KERNELS = ROOT / "benchmarks" / "three_kernels.py"


def task_of(lab, name):
    with open_session(
        lab, lab.host(Toolchain()), ScriptFile(str(KERNELS), (name, "cuda")), SM_90, fill=True
    ) as session:
        (launch,) = session.capture.launches
        job = dataclasses.replace(session.job(session.cell(launch)), keep=("frontend",), generic=True, last_step=0)
        module = parse(lab.blobs.text(attempt(lab, session.server, job).made["frontend"]))
    return Task(module, launch, launch.calls[0], lab.blobs.get)


def seconds(task):
    started = time.perf_counter()
    assert not evaluate(task, work=1 << 60).sampled
    return time.perf_counter() - started


def seconds_for_slack(task):
    evaluation, started = evaluate(task, work=1 << 60), time.perf_counter()
    for tensor in task.call.tensors.values():
        evaluation.slack_of(tensor)
    return time.perf_counter() - started


def peak_bytes(task, programs):
    tracemalloc.start()
    evaluate(task, range(programs))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    met = []
    with Lab() as lab:
        for name in ("matmul", "softmax", "attention"):
            task = task_of(lab, name)
            ours = min(seconds(task) for _ in range(3))
            command, environment = [sys.executable, KERNELS, name, "cpu"], {**os.environ, "TRITON_INTERPRET": "1"}
            theirs = min(float(subprocess.check_output(command, env=environment)) for _ in range(2))
            print(
                f"{name}: {ours:.2f} s, and {seconds_for_slack(task):.2f} s for slack; the interpreter {theirs:.2f} s"
            )
            met.append(goal(f"{name}, speed over the interpreter's", theirs / ours, 3, at_least=True))
            if name == "softmax":
                met.append(
                    goal("memory for ten times the programs", peak_bytes(task, 4000) / peak_bytes(task, 400), 1.05)
                )
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
