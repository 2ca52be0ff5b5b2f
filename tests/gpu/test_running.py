"""Real runs. They need a Hopper GPU, and use the installed Triton."""

import shutil
import subprocess
import sys

import pytest
from support import DATA, IMPORTS, KERNELS, passlab, repro, write

from passlab.toolchain.releases import installed_version

pytestmark = pytest.mark.gpu


def run(script, *arguments, arch="sm_90"):
    return repro(script, *arguments, arch=arch, run=True)


def test_the_chain_runs_natively_and_through_ptx():
    ran = run(KERNELS / "left_operand_chain.py", "--warps", "4,8", arch="sm_80,sm_90")
    found = [(row["status"], row["ran"], row["verified"], row["route"]) for row in ran.rows]
    assert found == [("ok", True, True, "ptx")] * 2 + [("ok", True, True, "native")] * 2
    assert all("own check passes" in row["reason"] for row in ran.rows)


@pytest.mark.parametrize(
    ("name", "statuses"), [("reused_handle", ["gpu_fault"]), ("implicit_padding", ["ok", "gpu_fault"])]
)
def test_faults_do_not_harm_the_next_cell(name, statuses):
    ran = run(KERNELS / f"{name}.py", arch="sm_80,sm_90")
    assert (ran.statuses, ran.status) == (statuses * 2, 1)
    assert "misaligned address" in ran.rows[-1]["message"]
    if shutil.which("compute-sanitizer"):
        assert "tl.load" in (KERNELS / f"{name}.py").read_text().splitlines()[ran.rows[-1]["location"]["line"] - 1]


def test_a_failing_check_blames_the_kernel_that_wrote_the_value(tmp_path):
    body = """
        x = torch.ones(256, device="cuda")
        first, second = launch(x, 1), launch(torch.ones(256, device="cuda"), 2)
        assert (first == 3).all()
    """
    assert run(write(tmp_path, body)).statuses == ["wrong_result", "ok"]


def test_an_unrelated_error_is_no_wrong_result(tmp_path):
    (row,) = run(write(tmp_path, "launch(torch.ones(256, device='cuda'))\nassert 1 == 2")).rows
    assert (row["status"], row["ran"], row["verified"]) == ("ok", True, True)


def test_one_wrong_config_is_found(tmp_path):
    body = """
        @triton.autotune([triton.Config({"B": b}) for b in (128, 64, 256)], key=[])
        @triton.jit
        def fill(x, B: tl.constexpr):
            tl.store(x + tl.arange(0, B), 1.0)

        x = torch.zeros(256, device="cuda")
        fill[(1,)](x)
        assert (x[:128] == 1).all()
    """
    assert run(write(tmp_path, body, IMPORTS)).statuses == ["ok", "wrong_result", "ok"]


def test_unwritten_memory_and_atomics_raise_no_alarm(tmp_path):
    body = """
        @triton.jit
        def queue(counter, slots, untouched):
            tl.store(slots + tl.atomic_add(counter, 1), tl.program_id(0))

        junk = torch.empty(4096, device="cuda").uniform_()
        double[(1,)](torch.ones(128, device="cuda"), junk, 100)
        queue[(4096,)](torch.zeros(1, dtype=torch.int32, device="cuda"), torch.empty(4096, device="cuda"), junk)
    """
    ran = run(write(tmp_path, body), "--warps", "1,4")
    assert [(row["status"], row["verified"]) for row in ran.rows] == [("ok", True)] * 2 + [("ok", None)] * 2


def test_a_hang(tmp_path):
    body = """
        @triton.jit
        def wait(flag):
            while tl.load(flag, volatile=True) == 0:
                pass

        launch(torch.ones(4, device="cuda"))
        wait[(1,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
    """
    ran = run(write(tmp_path, body), "--timeout", "3")
    assert ran.statuses == ["ok", "gpu_fault"] and "hangs" in ran.rows[1]["message"]


def test_every_kind_of_argument(tmp_path):
    shutil.copy(DATA / "every_argument.py", tmp_path)
    ran = run(tmp_path / "every_argument.py", arch="sm_80,sm_90")
    assert {(row["status"], row["verified"]) for row in ran.rows} == {("ok", True)}, ran.json["notes"]


def test_a_launch_that_only_a_real_run_reaches(tmp_path):
    body = "y = launch(torch.ones(4, device='cuda'), 1)\nif y.sum().item() == 8:\n    launch(y, 2)"
    assert [row["ran"] for row in run(write(tmp_path, body)).rows] == [True, True]


def test_a_bundle_shows_which_release_differs():
    ran = passlab("run", DATA / "right_chain_v1.bundle", "--json", "-")
    assert (ran.statuses, ran.status) == (["ok", "wrong_result", "ok"], 1)
    assert ran.rows[1]["pass"] == "convert-triton-gpu-to-llvm" and "the lowering" in ran.rows[1]["message"]


only_on_3_6 = pytest.mark.skipif(installed_version() != "3.6.0", reason="the bug is one of Triton 3.6.0")


@only_on_3_6
def test_ptxas_is_blamed_and_worked_around():
    (row,) = run(KERNELS / "bottleneck_chain.py").rows
    assert (row["status"], row["pass"]) == ("wrong_result", "ptxas") and "12.8.93" in row["message"]
    fixes = passlab("fix", KERNELS / "bottleneck_chain.py", "--verify", "--arch", "sm_90", "--json", "-").json["fixes"]
    assert any(way["kind"] == "ptxas" and way["verified"] for way in fixes[0]["ways"])


@only_on_3_6
@pytest.mark.parametrize("name", ["row_total_snapshots", "descending_rows", "bottleneck_chain"])
def test_a_reduced_script_fails_under_plain_python(name, tmp_path):
    script = (DATA / "lowering" if name == "descending_rows" else KERNELS) / f"{name}.py"
    ran = passlab("reduce", script, "--verify", "--arch", "sm_90", "--minutes", "1", "-o", tmp_path)
    assert ran.status == 0, ran.out + ran.err
    plain = subprocess.run([sys.executable, tmp_path / "repro.py"], capture_output=True, text=True)
    assert ("misaligned address" if name == "descending_rows" else "AssertionError") in plain.stderr


def test_a_fault_on_a_false_hint_is_no_bug_to_reduce(tmp_path):
    ran = passlab("reduce", KERNELS / "implicit_padding.py", "--verify", "--arch", "sm_90", "-o", tmp_path)
    assert ran.status == 2 and "the kernel's own mistake" in ran.err


def test_a_campaign_runs_its_programs_directly_and_from_a_bundle(tmp_path):
    options = ["--arch", "sm_80", "--no-corpus", "--programs", "16", "--no-triage", "-o", tmp_path, "--json", "-"]
    options += ["--family", "kernel,layout"]
    direct = passlab("fuzz", *options, "--bundle", tmp_path / "bundle").json
    assert direct["ran"] >= direct["fates"]["verified"] > 10
    passlab("run", tmp_path / "bundle", "--json", tmp_path / "ran.json")
    assert passlab("fuzz", *options, "--ran", tmp_path / "ran.json").json["ran"] == 2 * direct["ran"]


def test_a_bug_that_only_a_run_shows_is_blamed_on_the_lowering():
    (row,) = run(KERNELS / "guarded_atomic_add.py", "--verify").rows
    assert (row["status"], row["pass"]) == ("wrong_result", "convert-triton-gpu-to-llvm")
