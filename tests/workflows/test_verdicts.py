"""The verdict, pass and line of known bugs. PASSLAB_TEST_RELEASES=all checks every release."""

import json
import os
from pathlib import Path

import pytest
from support import IMPORTS, KERNELS, NEW, OLD, passlab, repro, write

EXPECTED = json.loads((KERNELS / "expected.json").read_text())
RELEASES = os.environ.get("PASSLAB_TEST_RELEASES", f"{OLD},3.6.0,{NEW}")
# MLIR catches these aborts. With the whole pipeline in one pass manager, the process then aborts all the same.
CAUGHT_WHEN_RUN_ALONE = {("half_outer_contraction", "3.3.1"), ("half_outer_contraction", "3.4.0")}
GUILTY_CODE = {
    "right_operand_chain": "product = tl.dot",
    "persistent_softmax": "tl.load",
    "optional_ring_index": "first % RING",
    "half_outer_contraction": "tl.sum",
    "fp8_recode": ".to(tl.float8e4nv)",
    "ticket_counter": "tl.atomic_cas",
    "codebook_lookup": "tl.gather",
    "weight_only_int8_matmul": "tl.dot",
}


@pytest.mark.parametrize("name", [name for name in EXPECTED if name != "wide_row_softmax_grad"])
def test_known_bug(name, tmp_path):
    script = KERNELS / f"{name}.py"
    ran = repro(script, "--triton", RELEASES, "--save-ir", tmp_path, arch="sm_80,sm_90")
    for release, arch in {(row["triton"], row["arch"]) for row in ran.rows}:
        rows = [row for row in ran.rows if (row["triton"], row["arch"]) == (release, arch)]
        row = next((row for row in rows if row["status"] != "ok"), rows[0])
        failure = next((each for each in EXPECTED[name]["failures"] if release in each["on"].get(arch, ())), None)
        if failure is None:
            assert row["status"] == ("rejected" if release in EXPECTED[name]["rejected"].get(arch, ()) else "ok")
            continue
        ending = "exception" if (name, release) in CAUGHT_WHEN_RUN_ALONE else failure["ends"]
        assert (row["status"], row["pass"], row["ending"]) == ("compiler_failure", failure["pass"], ending)
        assert (failure["message"] or "").removeprefix("error: ") in row["message"]
        assert row["confirmed"] and Path(row["ir"]).parent == tmp_path and Path(row["ir"]).stat().st_size
        assert Path(row["location"]["file"]).name == script.name
        assert GUILTY_CODE.get(name, "") in script.read_text().splitlines()[row["location"]["line"] - 1]
    assert ran.status == int("compiler_failure" in ran.statuses)


def test_a_time_out_costs_one_cell_and_blames_no_pass(tmp_path):
    script = tmp_path / "case.py"
    quick = "softmax_grad_kernel[(2,)](prob, grad, keep, out, 100, ROWS=4, COLS=128)\n"
    script.write_text((KERNELS / "wide_row_softmax_grad.py").read_text() + quick)
    ran = repro(script, "--timeout", "4")
    assert [(row["status"], row["pass"]) for row in ran.rows] == [("timeout", None), ("ok", None)]
    assert ran.status == 1


@pytest.mark.slow
def test_a_memory_blow_up_costs_one_cell():
    ran = repro(KERNELS / "wide_row_softmax_grad.py", "--memory", "0.04")
    assert ran.statuses == ["compiler_failure"]
    assert "out of memory" in ran.rows[0]["message"]


def test_shared_memory_is_judged_for_each_architecture(tmp_path):
    body = """
        @triton.jit
        def matmul(a, b, c, n):
            i, k = tl.arange(0, 128), tl.arange(0, 64)
            total = tl.zeros([128, 128], tl.float32)
            for at in range(0, n, 64):
                total += tl.dot(tl.load(a + at + i[:, None] * n + k), tl.load(b + (at + k[:, None]) * n + i))
            tl.store(c + i[:, None] * n + i, total)

        x = torch.ones(512, 512, device="cuda").half()
        matmul[(1,)](x, x, x, 512, num_stages=5, num_warps=8)
    """
    ran = repro(write(tmp_path, body, IMPORTS), arch="sm_80,sm_86")
    assert (ran.statuses, ran.status) == (["ok", "out_of_resources"], 1)
    assert "131072 bytes of shared memory; sm_86 has 101376" in ran.rows[1]["message"]


def test_the_users_mistake_is_rejected_with_its_line(tmp_path):
    body = """
        @triton.jit
        def helper(x):
            return x + undefined

        @triton.jit
        def wrong(x):
            tl.store(x, helper(1))

        x = torch.ones(4, device="cuda")
        wrong[(1,)](x)
        double[(1,)](x)
        launch(x, num_wraps=4)
        launch(x)
    """
    script = write(tmp_path, body)
    ran = repro(script, "--triton", f"{OLD},{NEW}")
    assert (ran.statuses, ran.status) == (["rejected", "rejected", "rejected", "ok"] * 2, 0)
    for row in ran.rows[::4]:
        assert "undefined is not defined" in row["message"]
        assert "undefined" in script.read_text().splitlines()[row["location"]["line"] - 1]


def test_an_architecture_that_only_some_releases_know(tmp_path):
    ran = repro(write(tmp_path, "launch(torch.ones(4).cuda())"), "--triton", f"{OLD},{NEW}", arch="sm_100")
    assert [(row["kernel"], row["status"]) for row in ran.rows] == [(None, "rejected"), ("double", "ok")]


def test_ir_as_input(tmp_path):
    script = KERNELS / "right_operand_chain.py"
    for stage in ("ttir", "ttgir"):
        text = passlab("emit", script, "--stage", stage, "--triton", OLD, "--arch", "sm_90").out
        (tmp_path / f"chain.{stage}").write_text(text)
    assert repro(tmp_path / "chain.ttir", "--triton", OLD, "--warps", "4,8").statuses == ["ok", "compiler_failure"]
    (row,) = passlab("repro", "chain.ttgir", "--triton", OLD, "--json", "-", cwd=tmp_path).rows
    assert (row["kernel"], row["arch"], row["num_warps"]) == ("right_chain", "sm_90", 8)
    assert row["pass"] == "convert-triton-gpu-to-llvm"
    assert "local_alloc" in text.splitlines()[row["location"]["line"] - 1]
    assert repro(tmp_path / "chain.ttgir", "--triton", OLD, arch="sm_80").statuses == ["rejected"]


@pytest.mark.parametrize("release", [OLD, NEW])
def test_stepping_gives_the_ptx_that_triton_itself_does(release, tmp_path):
    import subprocess
    import sys

    from passlab.toolchain.releases import resolve

    ours = passlab("emit", KERNELS / "left_operand_chain.py", "--stage", "ptx", "--arch", "sm_90", "--triton", release)
    site = resolve([release])[0].site
    environment = {**os.environ, "PYTHONPATH": str(site or ""), "TRITON_CACHE_DIR": str(tmp_path)}
    bare = [sys.executable, KERNELS.parent / "benchmarks" / "bare_compile.py", "90", "8", "3"]
    theirs = subprocess.run(bare, env=environment, capture_output=True, text=True, check=True).stdout
    assert ours.out.partition("\n")[2].strip() == theirs.strip()
