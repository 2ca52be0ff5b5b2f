"""What passlab stored at commit 25f8b3c still opens, and means the same. That commit wrote `data/version_1`."""

import json
import shutil

import pytest
from scripted import RIGHT, WRONG, ScriptedRunner
from support import DATA, NEW, OLD, assert_refused, passlab, repro

from passlab.model.bundle import read_bundle, write_bundle
from passlab.model.errors import PasslabError
from passlab.model.files import Blobs, OutputFolder
from passlab.model.jobs import Replayed
from passlab.model.migration import stored_symptom
from passlab.model.obstacles import WorkerEnded
from passlab.model.status import Depth, Status
from passlab.model.target import SM_80, SM_90
from passlab.model.worded import Symptom
from passlab.report import json_report, terminal
from passlab.toolchain.lab import Lab
from passlab.workflows.run import run_bundle

pytestmark = pytest.mark.quick
STORED = DATA / "version_1"
ITS_JSON = json.loads((STORED / "mixed.json").read_text())


def test_a_bundle_gives_the_json_that_was_written_beside_it(tmp_path):
    sweep = read_bundle(STORED / "mixed.bundle", Blobs(tmp_path))
    now = json.loads(json_report.sweep_json(sweep))
    assert (now["partial"], now["notes"]) == (True, ITS_JSON["notes"][:-1])  # The last says that it was written.
    assert len({row["status"] for row in ITS_JSON["results"]}) == 5
    for row, then in zip(now["results"], ITS_JSON["results"], strict=True):
        row["location"], then = row["location"] and row["location"]["line"], dict(then)
        then["location"] = then["location"] and then["location"]["line"]
        assert {name: row[name] for name in then} == then
    assert {result.cell.arch for result in sweep.results} == {SM_90}
    assert [result.checked_through for result in sweep.results] == [Depth.TTGIR, Depth.TTGIR, None, None, None]


def test_its_failures_are_those_of_today_and_survive_another_bundle(tmp_path):
    blobs = Blobs(tmp_path)
    stored = read_bundle(STORED / "mixed.bundle", blobs)
    today = repro(STORED / "mixed.py", "--triton", OLD, "--verify", "--bundle", tmp_path / "today")
    signatures = [result.signature for result in stored.results]
    for rows in (today.rows, ITS_JSON["results"]):
        assert [json_report.read_failure(row).signature for row in rows] == signatures
    assert [result.signature for result in read_bundle(tmp_path / "today", blobs).results] == signatures
    write_bundle(tmp_path / "again", stored, blobs)
    assert read_bundle(tmp_path / "again", blobs) == stored


@pytest.mark.parametrize(("writes", "status"), [(RIGHT, Status.OK), (WRONG, Status.WRONG_RESULT)])
def test_it_runs(writes, status):
    def script(job):
        return writes if job.binary.name == "double" else Replayed(not_run=WorkerEnded("SIGKILL"))

    with Lab() as lab:
        sweep = run_bundle(lab, STORED / "mixed.bundle", ScriptedRunner(lab, script))
    peaks, double, *others = sweep.results
    assert (double.status, double.ran, double.checked_through) == (status, True, Depth.BINARY)
    assert (peaks.guilty, peaks.ran, peaks.saved_ir) == ("tritongpu-optimize-thread-locality", False, None)
    assert [each.status.value for each in others] == [row["status"] for row in ITS_JSON["results"][2:]]
    assert "the capture is partial" in terminal.render(sweep) and sweep.exit_status == 1


def test_a_bundle_for_another_gpu_says_so():
    with Lab() as lab, pytest.raises(PasslabError, match="this GPU is sm_80 and cannot run sm_90 code"):
        run_bundle(lab, DATA / "right_chain_v1.bundle", ScriptedRunner(lab, None, arch=SM_80))


def test_its_json_serves_a_bisection(tmp_path):
    bad = tmp_path / "bad.json"
    bad.write_text(json.dumps({**ITS_JSON, "results": ITS_JSON["results"][:1]}))
    statuses = [repro(STORED / "mixed.py", "--triton", NEW, "--bisect", bad, *how).status for how in (["--verify"], [])]
    assert statuses == [1, 125]  # Compiling alone cannot show that a wrong result is gone.


def test_a_campaign_gives_the_summary_that_it_gave_then(tmp_path):
    folder = shutil.copytree(STORED / "campaign", tmp_path / "campaign")
    plan = ["--triton", OLD, "--arch", "sm_90", "--warps", "8", "--seed", "2", "--no-corpus", "-o", folder]
    ran = passlab("fuzz", *plan, "--no-triage", "--programs", "32", "--json", "-")
    stored = json.loads((STORED / "campaign.json").read_text())
    assert {field: ran.json[field] for field in stored} == stored
    assert (folder / "campaign.jsonl").read_bytes() == (STORED / "campaign" / "campaign.jsonl").read_bytes()


def test_the_files_of_a_reduction_are_known_as_passlabs_until_they_are_edited(tmp_path):
    folder = shutil.copytree(STORED / "reduced", tmp_path / "reduced")
    OutputFolder(folder).claim("repro.mlir")
    with (folder / "repro.mlir").open("a") as file:
        file.write("// mine\n")
    assert_refused(passlab("reduce", STORED / "mixed.py", "-o", folder), "not written by passlab")


ELEMENTS = "in out, 3 of 16 elements differ; [0] is 5, not 4"
RUNS = f"{ELEMENTS}, alike in 10 runs"
WRONG_RESULTS = {
    f"a pass changes the result: {RUNS}": "pass",
    f"wrong through its PTX, where the driver is the assembler: {RUNS}": "wrong_through_ptx",
    f"wrong, and no other assembler could be tried: {RUNS}": "no_other_assembler",
    f"ptxas 12.8.93 miscompiles it; the same PTX is right with -O0 (cure: DISABLE_PTXAS_OPT=1): {RUNS}": "ptxas",
    f"ptxas or a race between the blocks of a cluster, since it is right with -O0: {RUNS}": "ptxas_or_cluster_race",
    f"the passes or the lowering are wrong, not ptxas: it is also wrong with -O0: {RUNS}": "passes_or_lowering",
    f"the lowering to PTX is wrong: the final TTGIR is right, and the PTX is also wrong with -O0: {RUNS}": "lowering",
    f"wrong, and differently from run to run: a race, in the compiled code or ...; {ELEMENTS}": "wrong_and_unsteady",
    "right in its first run, but not the same in the next: a race": "unsteady",
    f"differs from 3 other cells: {ELEMENTS}": "outvoted",
    f"disagrees with 3.2.0, sm_90, 4 warps, 3 stages, and nothing says which is right: {ELEMENTS}": "tied",
    "the script's own check fails at case.py:9: AssertionError": "check_fails",
}
OTHER_FAILURES = [
    (
        Status.WRONG_RESULT,
        f"one of the passes from cse to sccp changes the result: {ELEMENTS}",
        "pass_range",
        "cse sccp",
    ),
    (Status.GPU_FAULT, "misaligned address (Invalid read), in the call at case.py:9", "quoted", "misaligned address"),
    (Status.GPU_FAULT, "the kernel hangs: still running after 3 s, in the call at case.py:9", "hang", ""),
    (Status.TIMEOUT, "still compiling after 120 s", "still_compiling", ""),
    (Status.COMPILER_FAILURE, "the compiler ended with SIGFPE and no message", "ended_silently", "SIGFPE"),
    (Status.COMPILER_FAILURE, "ran out of memory (--memory raises the limit)", "out_of_memory", ""),
    (Status.OUT_OF_RESOURCES, "needs 131072 bytes of shared memory; sm_86 has 101376", "shared_memory", "sm_86"),
]


def test_the_messages_of_then_get_their_symptoms():
    for message, kind in WRONG_RESULTS.items():
        assert stored_symptom(Status.WRONG_RESULT, message, None) == Symptom(kind)
    for status, message, kind, quote in OTHER_FAILURES:
        assert stored_symptom(status, message, None) == Symptom(kind, quote)
        assert stored_symptom(status, message, Symptom("stated")) == Symptom("stated")
