"""Measures `passlab fuzz`: `speed`, `memory [MINUTES]` or `bugs [MINUTES] [RELEASES]`."""

import json
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import CORES, PASSLAB, ROOT, goal, measure

from passlab.generate.programs import generate
from passlab.model.campaign import Plan
from passlab.model.outcome import Release
from passlab.reduce.script import render
from passlab.toolchain.releases import ALL, installed_version
from passlab.workflows.fuzz.planner import BATCH_SIZE, Planner

PROGRAMS, SAMPLE = 24 * BATCH_SIZE, 8  # Every eighth program also gets a fresh process.


def campaign(folder, *options, memory=False):
    command = [*PASSLAB, "fuzz", "--no-corpus", "--no-triage", "--seed", 1, "-o", folder, "--json", folder / "out.json"]
    return measure([*command, *options], memory, statuses=(0, 1)), json.loads((folder / "out.json").read_text())


def speed(folder):
    """passlab's side includes its start, and judges each result as well. The other side only compiles."""
    ours = PROGRAMS / campaign(folder, "--programs", PROGRAMS)[0].seconds
    planner = Planner(Plan(1, (Release(installed_version()),), (80, 90)))
    seeds = [seed for number in range(PROGRAMS // BATCH_SIZE) for seed in planner.batch(number).seeds][::SAMPLE]
    commands = []
    for number, seed in enumerate(seeds):
        (folder / f"{number}.py").write_text(render(generate(seed)[0]))
        commands.append([sys.executable, ROOT / "benchmarks" / "bare_script.py", folder / f"{number}.py", seed.arch])
    environment, started = {**os.environ, "TRITON_CACHE_DIR": str(folder / "cache")}, time.monotonic()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda command: measure(command, statuses=(0, 1, -6, -11), env=environment), commands))
    fresh = len(seeds) / (time.monotonic() - started)
    compiled = len(list(folder.glob("cache/*/*.cubin")))
    print(f"programs a second on {CORES} cores: {ours:.2f}; in fresh processes {fresh:.2f}")
    print(f"{compiled} of {len(seeds)} fresh processes made a cubin")
    return goal("times as fast", ours / fresh, 8, at_least=True)


def memory(folder, minutes="0.5"):
    peaks = []
    for times in (1, 10):
        cost, found = campaign(folder / str(times), "--minutes", times * float(minutes), memory=True)
        print(f"{found['programs']} programs in {found['seconds']:.0f} s: {cost.total_mb:.0f} MB at most in all")
        peaks.append(cost.total_mb)
    return goal("memory of the longer campaign", peaks[1] / peaks[0], 1.2)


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
