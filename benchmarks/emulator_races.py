"""Deletes one barrier, wait or fence from right PTX, and sets the emulator beside racecheck and this machine's GPU.

    python benchmarks/emulator_races.py --programs 1600 --rows rows.jsonl

It needs `compute-sanitizer` on PATH. A program is left out if either tool objects to it before anything is deleted.
"""

import argparse
import collections
import dataclasses
import json
import multiprocessing
import random
import re
import subprocess
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from emulator_agreement import LIMITS, batches
from measure import CORES

from passlab.judge.device.assemblers import gpu_name_flag
from passlab.judge.device.emulator import EmulatorRunner
from passlab.judge.device.gpu import find_runner
from passlab.judge.device.workers import replay_in
from passlab.model.jobs import ReplayJob
from passlab.toolchain.lab import Lab
from passlab.workflows.fuzz.bundles import compile_cases

HANG_SECONDS = 3
# A pattern for each kind, and what takes its place.
DELETIONS = {
    "barrier": (r"\bbar(?:rier)?\.sync\s[^;]*;", ""),
    "cp.async wait": (r"\bcp\.async\.wait_group\s[^;]*;", ""),
    "wgmma wait": (r"\bwgmma\.wait_group[^;]*;", ""),
    "mbarrier wait": (r"\bmbarrier\.try_wait\S*\s+([%\w]+),[^;]*;", r"setp.eq.u32 \1, 0, 0;"),
    "proxy fence": (r"\bfence\.proxy\.async\.shared[^;]*;", ""),
}


def renamed(lab, result, ptx, name):
    """A job for that PTX. The name tells its kernel from the others in racecheck's log."""
    binary, launch, cubin = result.binary, result.cell.launch, lab.scratch / f"{name}.cubin"
    blob = lab.blobs.put(re.sub(rf"(?<=\.entry ){binary.name}\b", name, ptx))
    subprocess.run(
        [binary.ptxas_path, gpu_name_flag(ptx), "-lineinfo", lab.blobs.path(blob), "-o", cubin],
        check=True,
        capture_output=True,
    )
    binary = dataclasses.replace(binary, name=name, ptx=blob, cubin=lab.blobs.put(cubin.read_bytes()))
    return ReplayJob(binary, result.cell.arch, launch.parameters, launch.calls[0], 1, HANG_SECONDS)


def mutants(ptx, dice):
    """One of each kind that the PTX has."""
    for kind, (pattern, replacement) in DELETIONS.items():
        if found := list(re.finditer(pattern, ptx)):
            chosen = dice.choice(found)
            line = ptx.count("\n", 0, chosen.start()) + 1
            yield kind, line, ptx[: chosen.start()] + chosen.expand(replacement) + ptx[chosen.end() :]


def on_emulator(lab, job):
    run = EmulatorRunner.of(lab).run(dataclasses.replace(job, hang_seconds=LIMITS.run_seconds))
    if run.not_run or run.emulation.unsettled:
        return "undecided", run
    return "hazard" if run.emulation.hazard or run.fault else "harmless" if run.emulation.harmless else "ordered", run


def racecheck(lab, jobs):
    """What it says of each kernel that it objects to. A fault ends its process, so the rest go to another."""
    log, said = lab.scratch / "racecheck.log", {}
    command = ["compute-sanitizer", "--tool", "racecheck", "--print-limit", "0", "--log-file", str(log)]
    while jobs:
        with lab.start(under=command) as process:
            while jobs:
                job, *jobs = jobs
                if not replay_in(process, dataclasses.replace(job, hang_seconds=30), 60).outputs:
                    said[job.binary.name] = "did not end"
                    break
            process.channel.close()
        for report in re.finditer(r"^=+ ((?:Error|Warning): .*? (case_\d+_\d+)\b.*\n.*)", log.read_text(), re.M):
            said.setdefault(report[2], report[1])
    return said


def rows_of(batch):
    with Lab(LIMITS) as lab:
        dice, cases, gpu = random.Random(batch.number), [], find_runner(lab)
        for number, result in enumerate(compile_cases(lab, batch)[0]):
            ptx = lab.blobs.text(result.binary.ptx)
            if changed := list(mutants(ptx, dice)):
                texts = [ptx, *(text for _, _, text in changed)]
                jobs = [renamed(lab, result, text, f"case_{number}_{at}") for at, text in enumerate(texts)]
                verdict, run = on_emulator(lab, jobs[0])
                if verdict in ("ordered", "harmless") and run.outputs == gpu.run(jobs[0]).outputs:
                    cases.append((result, changed, jobs, run.outputs))
        said = racecheck(lab, [job for _, _, jobs, _ in cases for job in jobs])
        rows = []
        for result, changed, (original, *jobs), right in cases:
            for (kind, line, _), job in zip(changed, jobs):
                real = gpu.run(dataclasses.replace(job, repeats=10))
                row = {"seed": result.cell.launch.config, "deleted": kind, "line": line}
                row |= {"emulator": on_emulator(lab, job)[0], "racecheck": said.get(job.binary.name)}
                row |= {"gpu_is_wrong": real.outputs != right or not real.steady}
                rows.append(row | {"left_out": said.get(original.binary.name)})
        return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=int, default=1600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=Path, required=True, help="gets a line for each deletion, as it is judged")
    options = parser.parse_args()
    counts = collections.Counter()
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool, options.rows.open("w") as file:
        for done in as_completed([pool.submit(rows_of, each) for each in batches(options.programs, options.seed)]):
            print(*map(json.dumps, done.result()), sep="\n", file=file, flush=True)
            for row in (each for each in done.result() if not each["left_out"]):
                racecheck_says = "reports" if row["racecheck"] else "silent"
                counts[
                    row["deleted"], row["emulator"], racecheck_says, "wrong" if row["gpu_is_wrong"] else "right"
                ] += 1
    print(f"{counts.total()} deletions\n{'deleted':16}{'emulator':16}{'racecheck':16}{'GPU':16}")
    for columns, count in sorted(counts.items()):
        print(*(f"{each:16}" for each in columns), count, sep="")


if __name__ == "__main__":
    main()
