"""Judges the same programs on the emulator and on this machine's GPU, and counts where the two agree.

    python benchmarks/emulator_agreement.py --programs 3200 --rows rows.jsonl [BUNDLE...]

The programs are generated for the installed Triton. Those of other releases come as bundles of `passlab fuzz`.
"""

import argparse
import collections
import dataclasses
import json
import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from measure import CORES

from passlab.generate.gluon import FIRST_RELEASE
from passlab.judge.device.assemblers import with_alternatives
from passlab.judge.device.gpu import find_runner
from passlab.judge.device.runner import Replayer
from passlab.judge.ladder import Ladder
from passlab.judge.lowering import CallOnEmulator
from passlab.judge.options import JudgeOptions
from passlab.judge.restating import before_running
from passlab.model.bundle import read_bundle
from passlab.model.campaign import Batch
from passlab.model.cell import Release, version_tuple
from passlab.model.jobs import Limits
from passlab.model.seed import KERNEL, LAYOUT, Seed
from passlab.model.target import SM_80, SM_90
from passlab.report.records import cell_report
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import installed_version
from passlab.workflows.fuzz.bundles import compile_cases

BATCH = 50
LIMITS = Limits(jobs=1, compile_seconds=20, run_seconds=20)


def batches(count, seed):
    dice, version = random.Random(seed), installed_version()
    minor = version_tuple(version)[:2]
    for number in range(count // BATCH):
        arch = (SM_80, SM_90, SM_90)[number % 3]
        families = dice.choices((KERNEL, LAYOUT), (5, minor >= FIRST_RELEASE), k=BATCH)
        seeds = (
            Seed(family, minor, arch, dice.choice((1, 2, 4, 4, 8, 8, 16)), dice.randint(1, 4), (dice.getrandbits(40),))
            for family in families
        )
        yield Batch(number, Release(version), arch, tuple(seeds))


def outcome(result):
    row = cell_report(result)
    if row.hazard or row.status != "ok":
        return "hazard" if row.hazard else "ptxas" if row.pass_ == "ptxas" else row.status
    return "right" if row.verified and row.checked_through != "ttgir" else "undecided"


def assemblers_that_agree(lab, runner, result, call):
    """Those whose binary of the same PTX gives the emulator's bytes, twenty times."""
    expected = CallOnEmulator(lab, result, call).run(call, None).outputs
    for assembler in with_alternatives(lab, result.binary).alternatives:
        twin = dataclasses.replace(result, binary=dataclasses.replace(result.binary, cubin=assembler.cubin))
        run = Replayer(lab, runner).run(twin, call, repeats=20)
        if run.steady and run.outputs == expected:
            yield assembler.name


def compare(lab, result):
    key, call = result.cell.key, result.cell.launch.calls[0]
    emulated = Ladder(lab, JudgeOptions(emulate=True, explain=False), None)
    real = Ladder(lab, JudgeOptions(run=True, explain=False), find_runner(lab))
    emulated.results[key] = real.results[key] = result
    emulated.emulate(result.cell)
    real.finish()
    ours, theirs = emulated.results[key], real.results[key]
    row = {"seed": result.cell.launch.config, "triton": result.cell.release.version, "arch": str(result.cell.arch)}
    row |= {"emulator": outcome(ours), "gpu": outcome(theirs)}
    if row["emulator"] == row["gpu"] == "wrong_result":
        outputs = CallOnEmulator(lab, result, call).run(call, None).outputs
        row["same_bytes"] = outputs == Replayer(lab, real.runner).run(result, call).outputs
    if row["emulator"] == "right" != row["gpu"]:
        row["right_with"] = list(assemblers_that_agree(lab, real.runner, result, call))
    if (row["emulator"], row["gpu"]) != ("right", "right"):
        row["said"] = [cell_report(each).message or cell_report(each).reason for each in (ours, theirs)]
    return row


def rows_of(source):
    with Lab(LIMITS) as lab:
        results = read_bundle(source, lab.blobs).results if isinstance(source, Path) else compile_cases(lab, source)[0]
        return [compare(lab, before_running(result)) for result in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bundles", nargs="*", type=Path)
    parser.add_argument("--programs", type=int, default=3200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rows", type=Path, required=True, help="gets a line for each program, as it is judged")
    options = parser.parse_args()
    counts = collections.Counter()
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("spawn")) as pool, options.rows.open("w") as file:
        sources = [*options.bundles, *batches(options.programs, options.seed)]
        for done in as_completed([pool.submit(rows_of, each) for each in sources]):
            counts.update((row["emulator"], row["gpu"]) for row in done.result())
            print(*map(json.dumps, done.result()), sep="\n", file=file, flush=True)
    print(f"{counts.total()} programs\n{'emulator':14}{'GPU':14}")
    for (ours, theirs), count in counts.most_common():
        print(f"{ours:14}{theirs:14}{count}")


if __name__ == "__main__":
    main()
