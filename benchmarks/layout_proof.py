"""Measures `passlab layout prove`.

layout_proof.py speed                   cases a minute, beside one `passlab repro` for each case
layout_proof.py table FOLDER...         the table of op by release, from finished proofs
layout_proof.py bundle FILE FOLDER...   their wrong cases and some right ones, for a GPU
layout_proof.py compare FILE            on a GPU: holds its bytes to each op's definition, beside the emulator's verdict
"""

import collections
import contextlib
import dataclasses
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import CORES, PASSLAB, goal, measure

from passlab.generate.lowerings.cases import has_copies, result_of
from passlab.judge.device.gpu import find_runner
from passlab.judge.layout_case import CaseJudge, replay_job, wrong_elements
from passlab.model.bundle import read_bundle, write_bundle
from passlab.model.jobs import ReplayJob
from passlab.model.launch import Launch
from passlab.model.outcome import Sweep
from passlab.model.problems import BreaksDefinition
from passlab.model.proof import PROVED, TESTED, LayoutOp
from passlab.model.status import Status
from passlab.report.markdown import table
from passlab.report.stored import in_words
from passlab.report.wording.problems import problem_words
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.prove.state import Journal, ProofState

WRONG_ONES, RIGHT_ONES = 25, 60  # Of each proof.


def speed():
    with tempfile.TemporaryDirectory() as folder:
        command = [*PASSLAB, "layout", "prove", "--triton", "3.9.0", "--seed", "1"]
        out = Path(folder, "out.json")
        cost = measure([*command, "--minutes", "1", "--no-triage", "-o", folder, "--json", out], statuses=(0, 1))
        rate = 60 * len(json.loads(out.read_text())["results"]) / cost.seconds
        alone = []
        for number in range(16):
            case = Path(folder, "case.mlir")
            case.write_bytes(subprocess.check_output([*command, "--show", str(number)]))
            repro = [*PASSLAB, "repro", case, "--triton", "3.9.0", "--emulate"]
            alone.append(measure(repro, statuses=(0, 1, 2)).seconds)
    print(f"times as fast as `passlab repro` on each, with {CORES} at a time: {rate * np.mean(alone) / 60 / CORES:.1f}")
    return goal(f"cases a minute on {CORES} cores", rate, 150 * CORES, at_least=True)


def cases_in(folder):
    journal = Journal(Path(folder))
    return ProofState(journal, journal.plan()).summary(False).cases


def tabulate(*folders):
    cases = [each for folder in folders for each in cases_in(folder)]
    releases = sorted({each.release for each in cases}, key=lambda each: each.order)

    def row(name, count):
        return [name, *(count([each for each in cases if each.release == release]) for release in releases)]

    def failing(op):
        def count(own):
            statuses = [each.status for each in own if each.case.op is op and each.status is not Status.REJECTED]
            wrong = sum(each.shows_in_running for each in statuses)
            return f"{wrong}, {sum(each.is_bug for each in statuses) - wrong} of {len(statuses)}" if statuses else ""

        return count

    rows = [["Op", *map(str, releases)], *(row(f"`{op.value}`", failing(op)) for op in LayoutOp)]
    for fate in sorted({each.fate for each in cases}):
        rows.append(row(fate, lambda own, fate=fate: str(sum(each.fate == fate for each in own))))
    print(table(rows), f"\n{len(cases)} cases")
    return True


def bundle(path, *folders):
    results = []
    with Lab() as lab:
        for folder in folders:
            cases = list(cases_in(folder))
            random.Random(0).shuffle(cases)
            wrong = [each for each in cases if each.status.shows_in_running][:WRONG_ONES]
            right = [each for each in cases if each.fate in (PROVED, TESTED)][:RIGHT_ONES]
            with contextlib.closing(CaseJudge(lab, lab.host(toolchain_for(cases[0].release), torch=False))) as judge:
                results += [with_its_call(judge, each) for each in (*right, *wrong)]
        write_bundle(Path(path), in_words(Sweep("layout prove", tuple(results))), lab.blobs)
    return True


def with_its_call(judge, judged):
    """Its `config` is the emulator's verdict."""
    case, is_right = judged.case, judged.status is Status.OK
    checks_copies = has_copies(result_of(case)) if is_right else judged.message == problem_words(BreaksDefinition(0, 0))
    result = judge.compile(case, checks_copies, last_stage="cubin")
    verdict = "right" if is_right else "a wrong copy" if checks_copies else judged.symptom.kind
    launch = Launch("ir", f"{judged.number}", case.op.value, None, (), case.warps, config=verdict)
    if result.binary:
        job, _ = replay_job(judge.lab, case, result.binary, checks_copies)
        launch = dataclasses.replace(launch, parameters=job.parameters, calls=(job.call,))
    return dataclasses.replace(result, cell=dataclasses.replace(result.cell, launch=launch))


def compare(path):
    with Lab() as lab:
        runner = find_runner(lab)

        def on_the_gpu(result):
            launch = result.cell.launch
            if result.binary is None:
                return f"ptxas: {result.status.value}"
            job = ReplayJob(result.binary, result.cell.arch, launch.parameters, launch.calls[0], 1, 10)
            run, out = runner.run(job), job.call.tensors["out"]
            if run.not_run or run.fault:
                return "not run" if run.not_run else "a fault"
            before = np.frombuffer(lab.blobs.get(job.call.buffers[out.buffer].blob), np.uint8)
            return "wrong" if wrong_elements(run, job, (~before).reshape(1, -1), lab.blobs) else "right"

        results = read_bundle(Path(path), lab.blobs).results
        pairs = [(each.cell.launch.config, seen) for each, seen in zip(results, lab.map(on_the_gpu, results))]
    for result, (verdict, seen) in zip(results, pairs):
        if (verdict == "right") != (seen == "right"):
            print(
                result.cell.release, result.cell.kernel, "case", result.cell.launch.source_key, verdict, seen, sep="  "
            )
    print(runner.device.name)
    print(
        table(
            [["Emulator", "GPU", "Cases"], *([*pair, str(n)] for pair, n in sorted(collections.Counter(pairs).items()))]
        )
    )
    return not any(verdict == "lowering" and seen == "right" for verdict, seen in pairs)


if __name__ == "__main__":
    actions = {"speed": speed, "table": tabulate, "bundle": bundle, "compare": compare}
    if sys.argv[1:2] not in ([name] for name in actions):
        raise SystemExit(__doc__)
    sys.exit(not actions[sys.argv[1]](*sys.argv[2:]))
