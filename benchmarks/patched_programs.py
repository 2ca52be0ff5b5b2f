"""Whether each precaution removes its bug and changes nothing else: `patched_programs.py RELEASE [PROGRAMS]`.

It judges kernels on both sides of each bug, with and without the patches. Then it does so for the fuzzer's programs, a
third of them mutants of the bugs' own kernels. Where no patch changes one of those, the PTX should be the same;
but some releases compile some programs differently each time, so read any that is not.
"""

import collections
import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import PASSLAB, ROOT

from passlab.generate.dice import Dice
from passlab.generate.programs import generate
from passlab.judge.ladder import judge_only_launch
from passlab.judge.options import JudgeOptions
from passlab.model.cell import version_tuple
from passlab.model.files import write_file
from passlab.model.jobs import Policy
from passlab.model.seed import KERNEL, MUTANT, Seed
from passlab.model.target import SM_90
from passlab.reduce.script import render
from passlab.report.markdown import table
from passlab.session.programs import SharedServer
from passlab.session.script import GeneratedScript
from passlab.session.session import open_session
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import resolve
from passlab.workflows.fuzz.corpus import originals

sys.path.insert(0, str(ROOT / "tests"))
import patch_variants

BUGS = (
    *("sum_of_row_peaks", "row_total_snapshots", "decayed_row_totals", "last_frame_peak", "first_row_flag"),
    *("running_checkpoint", "guarded_atomic_add", "half_outer_contraction", "weighted_row_sums", "fp8_recode"),
    "codebook_lookup",
    "numbered_row_totals",
)
POLICIES = Policy(), Policy(patch=True)


def fate(status, verified):
    return "right" if verified else "undecided" if status == "ok" else status


def variants(release):
    with tempfile.TemporaryDirectory() as folder:
        write_file(path := Path(folder, "variants.py"), patch_variants.script())
        command = [*PASSLAB, "repro", path, "--triton", release, "--arch", "sm_90", "--verify", "--json", "-"]
        command += ["--script-timeout", "600"]
        runs = [subprocess.run([*command, *more], capture_output=True, check=False) for more in ([], ["--patch"])]
    for plain, patched in zip(*(json.loads(each.stdout)["results"] for each in runs)):
        fates = (fate(each["status"], each["verified"]) for each in (plain, patched))
        yield plain["kernel"], (", ".join(patched["patches"]) or "none", *fates)


def programs(release, count):
    with Lab() as lab:
        host, dice = lab.host(resolve([release])[0]), Dice([1])
        scripts = (GeneratedScript(str(ROOT / "kernels" / f"{name}.py")) for name in BUGS)
        corpus = [each for script in scripts for each in originals(lab, script, host.release, SM_90)]
        with contextlib.closing(SharedServer(lab, host, SM_90)) as server:
            for number in range(count):
                original = dice.pick(corpus) if number % 3 == 0 else None
                cell = version_tuple(release)[:2], SM_90, dice.pick((2, 4, 8)), dice.pick((1, 3))
                seed = Seed(MUTANT if original else KERNEL, *cell, (number,), (0,), original.name if original else "")
                write_file(
                    path := lab.scratch / f"p{number}.py", render(generate(seed, original and original.program)[0])
                )
                yield str(seed), both_ways(lab, host, server, GeneratedScript(str(path)))


def both_ways(lab, host, server, script):
    attempts = []
    for policy in POLICIES:
        session = server.open(script)
        if not session.capture.launches or session.capture.launches[0].refusal:
            return "none", "rejected", "rejected"
        cell = session.cell(session.capture.launches[0])
        attempts.append(session.compile(session.job(cell, policy=policy, last_stage="ptx")))
        if attempts[-1].cause:
            server.close()
    if not (names := sorted({each.patch for each in attempts[1].diagnoses})):
        texts = [each.binary and lab.blobs.text(each.binary.ptx) for each in attempts]
        code = [text and [line.partition("//")[0] for line in text.splitlines()] for text in texts]
        return "none", "not judged", "the same PTX, or none" if code[0] == code[1] else "other PTX"
    fates = []
    for policy in POLICIES:
        with open_session(lab, host, script, SM_90, policy, fill=True) as session:
            result = judge_only_launch(session, JudgeOptions(explain=False, emulate=True))
        fates.append(fate(result.status.value, result.verified))
    return ", ".join(names), *fates


def main(release, count="600"):
    is_sound = True
    for outcomes in (variants(release), programs(release, int(count))):
        names = collections.defaultdict(list)
        for name, outcome in outcomes:
            names[outcome].append(name)
        rows = [[*outcome, str(len(each)), each[0]] for outcome, each in sorted(names.items())]
        print(table([["Patch", "Without", "With", "Programs", "Such as"], *rows]), flush=True)
        is_sound &= not any(before == "right" != after for _, before, after in names)
    return is_sound


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
