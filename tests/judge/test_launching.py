"""What a GPU refuses, and what the script says of how to compile."""

import pytest
from support import DATA, IMPORTS, KERNELS, NEW, OLD, assert_refused, passlab, repro, write

from passlab.toolchain import releases

MATMUL = (
    IMPORTS
    + """

@triton.jit
def matmul(a, c, n, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr, TAG: tl.constexpr = 0):
    i, j, k = tl.arange(0, M), tl.arange(0, N), tl.arange(0, K)
    total = tl.zeros([M, N], tl.float32)
    for at in range(0, n, K):
        total = tl.dot(tl.load(a + at + i[:, None] * n + k), tl.load(a + (at + k[:, None]) * n + j), total)
    tl.store(c + i[:, None] * n + j, total.to(tl.float16))


x = torch.ones(1024, 1024, device="cuda").half()
"""
)


def test_both_sides_of_each_limit():
    rows = repro(DATA / "launch_limits.py", "--triton", "3.6.0").rows
    found = {row["constants"].get("CASE", "rejected: library").strip("'"): row["status"] for row in rows}
    assert found == {case: case.partition(":")[0] for case in found} and len(found) == 28


def test_tensors_on_two_devices_mix_as_on_a_gpu():
    (row,) = repro(DATA / "two_devices.py").rows
    assert row["constants"]["TAG"] == "'[]'"


def test_a_script_that_awaits_a_refusal_gets_it(tmp_path):
    body = """
        for stages in (16, 2, 1):
            try:
                matmul[(1,)](x, x, 1024, 64, 64, 64, "next", num_stages=stages)
                break
            except triton.OutOfResources:
                pass
        try:
            matmul[(1,)](x, x, 1024, 48, 16, 16, "odd")
        except Exception:
            matmul[(1,)](x, x, 1024, 16, 16, 16, "padded")
        try:
            matmul[(1,)](x, x, 1024, 16, 16, 16, "fits")
        except Exception:
            matmul[(1,)](x, x, 1024, 16, 16, 16, "not needed")
    """
    rows = repro(write(tmp_path, body, MATMUL), arch="sm_80").rows
    assert [(row["constants"]["TAG"].strip("'"), row["status"]) for row in rows] == [
        ("next", "out_of_resources"),
        ("next", "ok"),
        ("odd", "rejected"),
        ("padded", "ok"),
        ("fits", "ok"),
    ]


def test_tensor_memory(tmp_path):
    ran = repro(
        write(tmp_path, "matmul[(1,)](x, x, 16, 256, 512, 16, num_warps=8, num_stages=1)", MATMUL), arch="sm_100"
    )
    assert (ran.statuses, ran.rows[0]["symptom"]["kind"]) == (["out_of_resources"], "tensor_memory")


def test_a_config_that_is_too_large_is_a_fault_only_without_another(tmp_path):
    body = """
        import sys
        for tag, stages in enumerate([(16, 2), (16, 17)][: int(sys.argv[1])]):
            tuned = triton.autotune([triton.Config({}, num_stages=each) for each in stages], key=[])(matmul)
            for _ in range(2):
                tuned[(1,)](x, x, 1024, 64, 64, 64, tag)
    """
    script = write(tmp_path, body, MATMUL)
    ran = repro(script, "--strict", "--", 1, arch="sm_80")
    assert ([row["skipped"] for row in ran.rows], ran.statuses, ran.status) == (
        [True, False],
        ["out_of_resources", "ok"],
        0,
    )
    ran = passlab("repro", script, "--arch", "sm_80", "--no-run", "--", 2)
    assert ran.status == 1 and "3 out_of_resources (1 skipped by the autotuner)" in ran.out
    assert ran.out.count("bytes of shared memory") == 2


@pytest.mark.slow
def test_a_config_that_is_skipped_fails_no_check_and_has_no_finding(tmp_path):
    body = """
        @triton.autotune([triton.Config({"STEP": 1 << 30}, num_stages=16), triton.Config({"STEP": 0})], key=[])
        @triton.jit
        def stepped(a, c, n, STEP: tl.constexpr):
            matmul(a + 3 * (tl.program_id(0) + 1) * STEP, c, n, 64, 64, 64)

        c = torch.zeros_like(x)
        stepped[(1,)](x, c, 1024)
        assert (c[:64, :64] == 1024).all()
    """
    script = write(tmp_path, body, MATMUL)
    ran = repro(script, "--verify", arch="sm_80")
    assert ran.status == 0 and any("own assertions pass" in note for note in ran.json["notes"])
    ran = passlab("check", script, "--arch", "sm_80")
    assert ran.status == 0 and "has findings that do not count" in ran.out + ran.err
    script.write_text(script.read_text().replace("num_stages=16", "num_stages=2"))
    assert passlab("check", script, "--arch", "sm_80").status == 1


def test_a_full_disk_is_no_failure_of_ptxas(tmp_path):
    real = releases.installed_folder() / "backends/nvidia/bin/ptxas"
    full = tmp_path / "ptxas"  # The real assembler, and then a write to a device that is always full.
    full.write_text(f'#!/bin/sh\n[ $# -lt 3 ] && exec {real} "$@"\n{real} "$@" && cat "$0" >/dev/full\n')
    full.chmod(0o755)
    script = write(tmp_path, "launch(torch.ones(4, device='cuda'))")
    assert_refused(repro(script, arch="sm_80", env={"TRITON_PTXAS_PATH": str(full)}), "no space left")


def test_faults_that_are_plain_without_a_run():
    ran = repro(KERNELS / "reused_handle.py")
    assert (ran.status, ran.statuses, ran.rows[0]["kernel_is_wrong"]) == (1, ["gpu_fault"], True)
    assert "a multiple of 16" in ran.rows[0]["message"] and not ran.rows[0]["ran"]


@pytest.mark.parametrize("release", [pytest.param("3.4.0", marks=pytest.mark.slow), NEW])
def test_targets_overrides_and_variables_hold_as_under_plain_python(tmp_path, release):
    body = """
        import os, pathlib
        os.environ["TRITON_DEBUG"] = "1"
        import torch, triton, triton.language as tl
        from triton.backends.compiler import GPUTarget

        @triton.jit
        def fill(x, CASE: tl.constexpr):
            tl.device_assert(tl.load(x) > 0, "not positive")
            tl.store(x, 1.0)

        def build(case, **how):
            source = triton.compiler.ASTSource(fill, {"x": "*fp32", "CASE": "constexpr"}, {"CASE": case})
            return triton.compile(source, **how)

        x = torch.ones(1, device="cuda")
        ptx = fill[(1,)](x, "debug").asm["ptx"]
        assert "__assertfail" in ptx
        assert ".target sm_100" in build("target", target=GPUTarget("cuda", 100, 32)).asm["ptx"]
        build("amd", target=GPUTarget("hip", "gfx942", 64))
        for case, text in (("own.ptx", ptx + "// Mine."), ("bad.ptx", "no PTX"), ("bad.ttgir", "no IR")):
            path = pathlib.Path(f"{os.getpid()}-{case}")
            path.write_text(text)
            handle = fill[(1,)](x, case, ir_override=str(path))
            path.unlink()
            assert case != "own.ptx" or handle.asm["ptx"].endswith("Mine.")
    """
    ran = repro(write(tmp_path, body, ""), "--triton", release, cwd=tmp_path, arch="sm_80,sm_90")
    assert ran.json["notes"] == []
    found = [(row["constants"]["CASE"].strip("'"), row["arch"], row["status"]) for row in ran.rows]
    own = [("debug", "ok"), ("own.ptx", "ok"), ("bad.ptx", "rejected"), ("bad.ttgir", "rejected")]
    on_both = [(case, arch, status) for arch in ("sm_80", "sm_90") for case, status in own]
    assert found == [*on_both, ("target", "sm_100", "ok"), ("amd", "gfx942", "ok")]


@pytest.mark.slow
@pytest.mark.parametrize("release", [OLD, NEW])
def test_a_folder_of_overrides_holds(tmp_path, release):
    body = """
        import pathlib
        from triton.runtime.cache import get_override_manager

        x = torch.ones(128, device="cuda")
        first = double[(1,)](x, x, 128)
        folder = pathlib.Path(get_override_manager(first.src.hash()).cache_dir)
        folder.mkdir(parents=True)
        (folder / "double.ptx").write_text(first.asm["ptx"] + "// Mine.")
        assert double[(1,)](x, x, 128, num_stages=2).asm["ptx"].endswith("Mine.")
    """
    env = {"TRITON_KERNEL_OVERRIDE": "1", "TRITON_OVERRIDE_DIR": str(tmp_path / "overrides")}
    ran = repro(write(tmp_path, body), "--triton", release, env=env)
    assert (ran.statuses, ran.json["notes"]) == (["ok", "ok"], [])


def test_a_bad_option_for_ptxas_is_the_users(tmp_path):
    start = "import os\nos.environ['PTXAS_OPTIONS'] = '--no-such-flag'\n" + MATMUL
    (row,) = repro(write(tmp_path, "matmul[(1,)](x, x, 16, 16, 16, 16)", start)).rows
    assert (row["status"], row["pass"]) == ("rejected", None) and "no-such-flag" in row["message"]


def test_ir_whose_pass_one_release_lacks(tmp_path):
    text = "// RUN: triton-opt %s -tritongpu-fuse-nested-loops\ntt.func @idle() {\n  tt.return\n}\n"
    ran = repro(write(tmp_path, text, "", "case.mlir"), "--triton", f"{OLD},{NEW}", "--strict")
    assert (ran.statuses, ran.status) == (["rejected", "ok"], 2)


def test_a_refused_access_grid_or_cluster_is_traced_to_its_cause(tmp_path):
    body = """
        @triton.jit
        def scale(x):
            value = tl.load(x + tl.arange(0, 64), cache_modifier=".cg", eviction_policy="evict_first")
            tl.store(x + tl.arange(0, 64), value * 2)

        scale[(1,)](torch.randn(64, device="cuda"))
        scale[(4 / 2,)](torch.randn(64, device="cuda").half())
        scale[(1,)](torch.randn(64, device="cuda"), num_ctas=3)
    """
    script = write(tmp_path, body, IMPORTS)
    ran = repro(script)
    lines = [script.read_text().splitlines()[row["location"]["line"] - 1] for row in ran.rows]
    assert "evict_first" in lines[0] and "4 / 2" in lines[1] and "num_ctas must be" in ran.rows[2]["message"]
    assert ran.statuses == ["compiler_failure", "rejected", "rejected"]
