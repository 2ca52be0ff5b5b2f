"""Times a command and samples the memory of all its processes."""

import contextlib
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
PASSLAB = [sys.executable, "-m", "passlab"]
CORES = len(os.sched_getaffinity(0))


@dataclass
class Cost:
    seconds: float
    largest_mb: float = 0  # The peak resident size of any one process.
    samples_mb: list = field(default_factory=list)  # Sums of proportional set sizes, which count shared pages once.

    @property
    def total_mb(self):
        return max(self.samples_mb, default=0)


def measure(command, memory=False, statuses=(0,), **how):
    """Sampling takes time, so a run measures either time or memory."""
    cost, started = Cost(0), time.monotonic()
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **how)
    while memory and process.poll() is None:
        with contextlib.suppress(psutil.Error):
            sizes = [each.memory_full_info() for each in [process, *process.children(recursive=True)]]
            cost.samples_mb.append(sum(size.pss for size in sizes) / 2**20)
            cost.largest_mb = max(cost.largest_mb, *(size.rss / 2**20 for size in sizes))
        time.sleep(0.1)
    if process.wait() not in statuses:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    cost.seconds = time.monotonic() - started
    return cost


def goal(name, value, limit, at_least=False):
    met = value >= limit if at_least else value <= limit
    print(f"{name}: {value:.3g} (goal: at {'least' if at_least else 'most'} {limit:.3g}) {'met' if met else 'MISSED'}")
    return met
