"""Measures `passlab fuzz`: `speed`, `memory [MINUTES]` or `bugs [MINUTES] [RELEASES]`."""

import json
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import CORES, PASSLAB, ROOT, goal, measure

from passlab.generate.programs import generate
from passlab.model.campaign import Plan
from passlab.model.cell import Release
from passlab.model.target import DEFAULT_ARCHS
from passlab.reduce.script import render
from passlab.toolchain.releases import ALL, installed_version
from passlab.workflows.fuzz.campaign import Campaign
from passlab.workflows.fuzz.journal import Journal
from passlab.workflows.fuzz.planner import BATCH_SIZE, Planner

HALF = 24  # Batches. So many are planned before any has run.
WITHOUT_EMULATOR = 9.5  # The ratio of a search that judges only the TTGIR. The emulator may cost 40% of it.
SAMPLE = 7  # Every seventh program also gets a fresh process.


def campaign(folder, *options, memory=False):
    command = [*PASSLAB, "fuzz", "--no-corpus", "--family", "kernel,layout", "--no-triage", "--seed", 1]
    command += ["-o", folder, "--json", folder / "out.json"]
    return measure([*command, *options], memory, statuses=(0, 1)), json.loads((folder / "out.json").read_text())


def fresh_processes(folder, planner, batches):
    """Returns how many there were, and the seconds that they took."""
    seeds = [seed for number in batches for seed in planner.batch(number).seeds][::SAMPLE]
    commands = []
    for number, seed in enumerate(seeds):
        (script := folder / f"{batches[0]}-{number}.py").write_text(render(generate(seed)[0]))
        commands.append([sys.executable, ROOT / "benchmarks" / "bare_script.py", script, seed.arch])
    environment, started = {**os.environ, "TRITON_CACHE_DIR": str(folder / "cache")}, time.monotonic()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda command: measure(command, statuses=(0, 1, -6, -11), env=environment), commands))
    return len(seeds), time.monotonic() - started


def speed(folder):
    """passlab's side includes its start, and judges each result as well. The other side only compiles.

    That side runs half before and half after, since a shared machine's speed drifts.
    """
    plan, programs = Plan(1, (Release(installed_version()),), DEFAULT_ARCHS), 2 * HALF * BATCH_SIZE
    before = fresh_processes(folder, Planner(plan), range(HALF))
    ours = programs / campaign(folder, "--programs", programs)[0].seconds
    after = fresh_processes(folder, Campaign(Journal(folder), plan).planner, range(HALF, 2 * HALF))
    count, seconds = map(sum, zip(before, after))
    print(f"programs a second on {CORES} cores: {ours:.2f}; in fresh processes {count / seconds:.2f}")
    made = len(list(folder.glob("cache/*/*.cubin"))) / count
    is_fair = goal("share of the fresh processes that made a cubin", made, 0.8, at_least=True)
    return goal("times as fast", ours / (count / seconds), 0.6 * WITHOUT_EMULATOR, at_least=True) and is_fair


def memory(folder, minutes="1"):
    """A leak would show at the end. The peak is that of the hungriest program, and a longer search meets hungrier."""
    ends = []
    for times in (1, 10):
        cost, found = campaign(folder / str(times), "--minutes", times * float(minutes), memory=True)
        ends.append(statistics.median(cost.samples_mb[-len(cost.samples_mb) // 5 :]))
        print(f"{found['programs']} programs: {ends[-1]:.0f} MB in the last fifth, {cost.total_mb:.0f} MB at the peak")
    return goal("memory at the end of the longer campaign", ends[1] / ends[0], 1.2)


def bugs(folder, minutes="2", releases=None):
    """Counts signatures, which is what triage starts from. A time-out is not yet a bug."""
    times = [60 * float(minutes) * share for share in (0.25, 0.5, 1)]
    print("release  programs  refused ", *(f"by {each:.0f} s " for each in times))
    for release in releases.split(",") if releases else ALL:
        _, found = campaign(folder / release, "--triton", release, "--minutes", minutes)
        firsts = [each["first_seconds"] for each in found["not_triaged"] if each["status"] != "timeout"]
        counts = [*(sum(first <= limit for first in firsts) for limit in times[:-1]), len(firsts)]
        print(f"{release:8} {found['programs']:8} {found['fates'].get('rejected', 0):8} ", *(f"{n:8}" for n in counts))
    return True


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not {"speed": speed, "memory": memory, "bugs": bugs}[sys.argv[1]](Path(scratch), *sys.argv[2:]))
