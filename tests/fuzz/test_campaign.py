import dataclasses
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
from support import DATA, KERNELS, NEW, OLD, PASSLAB, assert_refused, passlab, repro, wait_for, write

from passlab.model.bundle import read_bundle
from passlab.model.campaign import Batch, Plan
from passlab.model.cell import Release
from passlab.model.files import Blobs
from passlab.model.problems import Quoted
from passlab.model.program import Program
from passlab.model.seed import BITS, INDEX, MUTANT, NEST, Seed
from passlab.model.status import Status
from passlab.model.target import SM_90
from passlab.reduce.script import count_tokens
from passlab.report import campaign as shown
from passlab.report import terminal
from passlab.toolchain import install
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import cache_folder, installed_release, releases_folder
from passlab.workflows.fuzz.campaign import Campaign
from passlab.workflows.fuzz.journal import Journal
from passlab.workflows.fuzz.trial import try_batch

SEARCH = ["--triton", OLD, "--arch", "sm_90", "--warps", "8", "--seed", "2", "--no-corpus", "--no-triage"]
SEARCH += ["--family", "kernel,layout", "--programs", "32", "--json", "-"]
STORED = ["--triton", NEW, "--seed", "1", "--minutes", "0.01"]  # It has searched for longer than that.


def journal(folder):
    """What was found, without when."""
    lines = [json.loads(line) for line in (folder / "campaign.jsonl").read_text().splitlines()[1:]]
    return sorted((line["number"], sorted(line["fates"].items()), json.dumps(line["hits"])) for line in lines)


def running(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture
def cluster():
    """A real one, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    ray = [str(Path(sys.executable).with_name("ray")), "start", "--head", "--block", f"--port={port}", "--num-cpus=2"]
    ray += ["--node-ip-address=127.0.0.1", "--include-dashboard=false", "--disable-usage-stats"]
    ray += ["--object-store-memory=100000000"]
    loopback = {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
    }
    environment = {**os.environ, **loopback, "PYTHONUNBUFFERED": "1"}
    head = psutil.Popen(ray, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    try:
        assert any("block forever" in line for line in head.stdout)
        yield f"127.0.0.1:{port}", head, loopback
    finally:
        for process in [*head.children(recursive=True), head]:
            for each in running([process]):
                each.kill()


@pytest.mark.slow
def test_a_campaign_survives_kills_and_finds_the_same_on_a_cluster(cluster, tmp_path):
    here, there = tmp_path / "here", tmp_path / "there"
    first = psutil.Popen([*PASSLAB, "fuzz", *SEARCH, "--jobs", "1", "-o", here], stdout=subprocess.DEVNULL)
    wait_for(lambda: (here / "campaign.jsonl").exists() and journal(here), first)
    assert_refused(passlab("fuzz", *SEARCH, "-o", here), "another campaign is running")
    workers = first.children(recursive=True)
    first.kill()
    assert not running(psutil.wait_procs(workers, timeout=10)[1])
    kept = (here / "campaign.jsonl").read_text()
    (here / "campaign.jsonl").write_text(kept + '{"$":"Tried","numb')
    resumed = passlab("fuzz", *SEARCH, "-o", here)
    assert (here / "campaign.jsonl").read_text().startswith(kept) and [line[0] for line in journal(here)] == [0, 1]
    assert (resumed.status, resumed.json["programs"]) == (1, 32) and resumed.json["fates"]["verified"] > 20
    (abort,) = [each for each in resumed.json["not_triaged"] if "getTotalOutDimSize() ==" in each["message"]]
    (row,) = passlab("fuzz", "--replay", abort["seed"], "--json", "-").rows
    assert (row["triton"], row["pass"], row["message"]) == (OLD, abort["pass"], abort["message"])

    address, head, loopback = cluster
    command = [*PASSLAB, "fuzz", *SEARCH, "--ray", address, "-o", there]
    spread = subprocess.Popen(command, env={**os.environ, **loopback}, stdout=subprocess.PIPE)
    busy = wait_for(lambda: [each for each in head.children(True) if "ray::perform" in name_of(each)], spread)
    busy[0].send_signal(signal.SIGKILL)
    assert spread.wait(300) == 1 and journal(there) == journal(here)

    proof = ("layout", "prove", "--triton", OLD, "--cases", "32", "--no-triage", "--json", "-", "-o")
    assert passlab(*proof, tmp_path / "a", "--ray", address, env=loopback).rows == passlab(*proof, tmp_path / "b").rows

    sweep = (KERNELS / "right_operand_chain.py", "--triton", OLD, "--warps", "4,8", "--save-ir", tmp_path / "ir")
    remote = repro(*sweep, "--ray", address, env=loopback)
    assert remote.statuses == ["ok", "compiler_failure"] and Path(remote.rows[1]["ir"]).stat().st_size
    assert remote.json == repro(*sweep).json
    asking = write(tmp_path, "import os\nlaunch(torch.ones(4).cuda(), int(os.environ['TRITON_TAG']))")
    assert repro(asking, "--ray", address, env={**loopback, "TRITON_TAG": "7"}).statuses == ["ok"]


def test_a_hit_has_the_failure_of_a_plain_compile_and_a_lost_program_its_traceback(tmp_path):
    """Triton cannot read the first program's TTGIR back, which only passlab asks of it.

    A mutant of a kernel that is no Python stands for any fault of the generator's.
    """
    sound = Seed.parse("g1:kernel:3.6:sm_90:w4:s3:ad15f02c9")
    broken = dataclasses.replace(sound, family=MUTANT, original="broken")
    batch = Batch(0, Release("3.6.0"), SM_90, (broken, sound), {"broken": Program((), ("def (",), {})})
    with Lab() as lab:
        tried = try_batch(lab, batch)
    (hit,), (lost,) = tried.hits, tried.lost
    assert hit.guilty == "convert-triton-gpu-to-llvm" and "failed to legalize operation 'ttg.local_load'" in hit.message
    assert lost.seed == broken and "mutants.py" in lost.traceback and tried.fates["internal_error"] == 1
    journal, plan = Journal(tmp_path), Plan(0, (batch.release,), (SM_90,))
    journal.begin(plan, [])
    journal.add(tried)
    summary = Campaign(journal, plan).summary()
    assert str(broken) in shown.text(summary)
    assert json.loads(shown.as_json(summary))["internal_errors"][0]["traceback"] == lost.traceback


def test_nests_indices_and_bits_are_valid_and_have_one_right_answer():
    seeds = tuple(Seed(family, (3, 9), SM_90, 2, 2, (n,)) for family in (NEST, INDEX, BITS) for n in range(3))
    with Lab() as lab:
        assert +Counter(try_batch(lab, Batch(0, Release(NEW), SM_90, seeds)).fates) == {"verified": len(seeds)}


def name_of(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


def test_a_stored_campaign_opens_and_its_miscompile_becomes_a_report(tmp_path):
    """The report scans the releases that can be had, and here those are two."""
    shutil.copy(DATA / "campaign_v1.jsonl", tmp_path / "campaign.jsonl")
    offline = {"PASSLAB_CACHE": str(tmp_path / "cache"), "PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1"}
    folder = tmp_path / "cache" / releases_folder().relative_to(cache_folder())
    folder.mkdir(parents=True)
    for version in {OLD, NEW} - {installed_release()}:
        (folder / version).symlink_to(install.ensure(version))
    ran = passlab("fuzz", *STORED, "--reduce-minutes", "0.2", "-o", tmp_path, "--json", "-", env=offline)
    bug, earlier = ran.json["bugs"]
    assert (earlier["pass"], earlier["statements"], ran.json["ran"]) == ("convert-triton-gpu-to-llvm", 2, 799)
    assert (ran.status, bug["status"], bug["pass"]) == (1, "wrong_result", "tritongpu-optimize-thread-locality")
    assert {OLD, NEW} <= set(bug["fails_on"]) and bug["known"][0].endswith("sum-of-maxima.test")
    folder = tmp_path / bug["folder"]
    found, reduced, issue = ((folder / name).read_text() for name in ("found.py", "repro.py", "issue.md"))
    assert bug["seed"] in found and reduced in issue and "Triton 3.6.0 was not run" in issue
    assert count_tokens(reduced.partition("torch.manual_seed")[0]) < count_tokens(
        found.partition("torch.manual_seed")[0]
    )
    assert "must be" in reduced and reduced.splitlines()[-1].startswith("torch.testing.assert_close(")
    reduced = repro(folder / "repro.py", "--verify", arch=bug["arch"])
    assert reduced.rows[0]["pass"] == bug["pass"] and "assertions pass on the reference" in reduced.json["notes"][0]
    again = passlab("fuzz", *STORED, "-o", tmp_path)
    assert again.status == 1 and str(folder) in again.out and "2 distinct bugs reported" in again.out


@pytest.mark.slow
def test_the_users_kernel_is_mutated_and_a_bundle_goes_out_and_comes_back(tmp_path):
    script, folder, bundle = write(tmp_path, "launch(torch.ones(256, device='cuda'))"), tmp_path / "c", tmp_path / "b"
    options = ["--corpus", script, "--arch", "sm_80", "--programs", "16", "-o", folder, "--json", "-"]
    options += ["--family", "kernel,layout,mutant"]
    ran = passlab("fuzz", *options, "--bundle", bundle, "--bundle-size", "16")
    fates = ran.json["fates"]  # A mutant of a kernel that reads what it writes is compiled, and not judged.
    assert (ran.status, ran.json["programs"]) == (0, 16) and fates["verified"] >= 14
    assert fates.keys() <= {"verified", "undecided"}
    sweep = read_bundle(bundle, Blobs(tmp_path / "blobs"))
    (seed, *_) = (each.cell.launch.config for each in sweep.results if each.cell.kernel == "double")
    assert {Seed.parse(each.cell.launch.config).family for each in sweep.results} == {"kernel", "layout", "mutant"}
    faulted = dataclasses.replace(sweep.results[0], status=Status.GPU_FAULT, message=Quoted("misaligned address"))
    text = terminal.render(dataclasses.replace(sweep, results=(faulted, *sweep.results[1:])))
    assert text.startswith(f"A  {faulted.cell.launch.config}\n\n") and "--ran" in text and "passlab fix" not in text
    assert_refused(passlab("fuzz", "--replay", seed), "needs its campaign")

    row = {"config": seed, "triton": NEW, "python": None, "ran": True, "status": "gpu_fault", "pass": None}
    (results := tmp_path / "ran.json").write_text(
        json.dumps({"gpu": "A GPU", "results": [{**row, "message": "misaligned address"}]})
    )
    if not os.path.exists("/dev/nvidiactl"):  # A GPU would show that this result is made up.
        (bug,) = passlab("fuzz", *options, "--ran", results).json["bugs"]
        issue = (folder / bug["folder"] / "issue.md").read_text()
        assert "def double" in issue and "GPU: A GPU" in issue and "was not reduced" in issue


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--replay", "17"], "is not the seed"),
        (["--corpus", "missing.py"], "no such file"),
        (["--arch", "sm_75"], "needs sm_80 or later"),
        ([*STORED, "--ray", "nowhere"], "--ray takes HOST:PORT"),
        ([*STORED, "--warps", "4"], "another --warps"),
        ([*STORED, "--family", "nest"], "another --family"),
        (["--family", "nests"], "is not one of kernel, layout"),
        (["--family", "mutant", "--no-corpus"], "mutants need a corpus"),
        (["--family", "layout", "--triton", OLD], "Gluon, which Triton 3.2.0 lacks"),
        ([*STORED, "--ran", DATA / "baseline_v1.json"], "is not the JSON of `passlab run`"),
    ],
)
def test_bad_input_is_refused_and_costs_nothing(arguments, words, tmp_path):
    stored = shutil.copy(DATA / "campaign_v1.jsonl", tmp_path / "campaign.jsonl")
    assert_refused(passlab("fuzz", "-o", tmp_path, *arguments), words)
    assert stored.read_bytes() == (DATA / "campaign_v1.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("content", "words"), [("mine\n", "not written by passlab"), ('{"passlab-campaign": 2}\n', "a newer passlab")]
)
def test_another_file_in_the_journals_place_is_left_alone(content, words, tmp_path):
    (tmp_path / "campaign.jsonl").write_text(content)
    assert_refused(passlab("fuzz", "-o", tmp_path), words)
    assert (tmp_path / "campaign.jsonl").read_text() == content
