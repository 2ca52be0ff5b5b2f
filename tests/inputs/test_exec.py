"""`passlab exec`. The programs' own assertions are the oracle: each holds on Hopper."""

import json
import subprocess
import sys

import pytest
from support import DATA, KERNELS, NEW, OLD, assert_refused, passlab, write

from passlab.toolchain.releases import ALL

PROGRAM = DATA / "inputs" / "as_on_a_gpu.py"


def execute(*command, flags=(), **how):
    return passlab("exec", *flags, "--", sys.executable, *command, **how)


@pytest.mark.parametrize(
    "release", [each if each == NEW else pytest.param(each, marks=pytest.mark.slow) for each in ALL]
)
def test_a_program_gets_the_results_and_the_exceptions_of_a_gpu(release):
    ran = execute(PROGRAM, flags=["--triton", release, "--strict"])
    assert (ran.status, ran.out.split()) == (0, [release]), ran.err
    assert "on an emulated sm_90; no fault or hazard was found" in ran.err


def test_autocast_gives_the_types_that_torchs_own_does():
    program = DATA / "inputs" / "autocast_types.py"
    assert json.loads(execute(program).out) == json.loads(subprocess.check_output([sys.executable, program]))


def test_a_fault_is_an_exception_and_is_accounted_for(tmp_path):
    body = """
        def test_strays():
            double[(2,)](torch.ones(128, device="cuda"), torch.ones(256, device="cuda"), 256)

        def test_goes_on():
            assert launch(torch.ones(5, device="cuda")).sum() == 10
    """
    ran = execute(
        "-m", "pytest", "-q", write(tmp_path, body, name="test_it.py"), flags=["--arch", "sm_80"], cwd=tmp_path
    )
    assert ran.status == 1 and "1 failed, 1 passed" in ran.out and "an illegal memory access was encountered" in ran.out
    assert "fault: double, launched at test_it.py:20, first in test_it.py::test_strays: illegal memory" in ran.err


def test_a_kernel_prints_and_asserts(tmp_path):
    body = """
        @triton.jit(debug=True)
        def show(x):
            values = tl.load(x + tl.arange(0, 32))
            tl.device_print("v", values, values.to(tl.int64))
            tl.device_assert(values > 0, "must be positive")

        show[(1,)](torch.arange(32, device="cuda") - 2.5, num_warps=1)
    """
    ran = execute(write(tmp_path, body))
    assert ran.status == 1 and "device-side assert triggered" in ran.err and "`must be positive` failed" in ran.out
    for line in ("pid (0, 0, 0) idx (31) v: (operand 0) 28.500000", "pid (0, 0, 0) idx ( 0) v: (operand 1) -2"):
        assert line in ran.out.splitlines()


def test_a_hazard_changes_the_status_only_if_that_is_asked():
    script = DATA / "lowering" / "expert_offsets.py"
    ran = execute(script)
    assert ran.status == 0 and "hazard: label_tokens" in ran.err
    assert execute(script, flags=["--strict"]).status == 1


def test_a_wrong_lowering_gives_its_wrong_numbers():
    ran = execute(DATA / "lowering" / "centred_buckets.py", flags=["--triton", NEW])
    assert ran.status == 1 and "AssertionError" in ran.err


def test_a_crash_of_the_compiler_takes_the_command_down_as_it_would():
    ran = execute(KERNELS / "fp8_recode.py", flags=["--triton", OLD])
    assert ran.status == 128 + 6 and "crash: " in ran.err and "ended while Triton compiled it" in ran.err


@pytest.mark.parametrize(("kernel", "release"), [("ticket_counter.py", OLD), ("symmetric_double_clamp.py", NEW)])
def test_a_failure_of_ptxas_or_llvm_that_the_program_catches_is_accounted_for(tmp_path, kernel, release):
    catching = (
        f"import contextlib, runpy\nwith contextlib.suppress(Exception): runpy.run_path({str(KERNELS / kernel)!r})"
    )
    ran = execute(write(tmp_path, catching, ""), flags=["--triton", release, "--strict"])
    assert ran.status == 1 and "crash: " in ran.err


def test_what_cannot_be_run_is_no_fault(tmp_path):
    body = """
        @triton.jit
        def stamp(x):
            tl.store(x, tl.inline_asm_elementwise("mov.u32 $0, %smid;", "=r", [], tl.int32, is_pure=False, pack=1))

        try:
            stamp[(1,)](torch.zeros(1, device="cuda", dtype=torch.int32))
        except NotImplementedError as error:
            print(error)
    """
    ran = execute(write(tmp_path, body), flags=["--strict"])
    assert ran.status == 2 and "%smid" in ran.out and "not run: stamp" in ran.err and "  fault:" not in ran.err


def test_compiles_are_kept_between_runs_and_cleaned(tmp_path):
    script, cache = write(tmp_path, "launch(torch.ones(5, device='cuda'))"), {"PASSLAB_CACHE": str(tmp_path / "cache")}
    made = []
    for _ in range(2):
        assert execute(script, env=cache).status == 0
        made.append({path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.cubin")})
    assert made[0] and made[0] == made[1]
    assert passlab("clean", env=cache).status == 0 and not list((tmp_path / "cache").rglob("*.cubin"))


@pytest.mark.quick
def test_any_command_keeps_its_streams_its_status_and_its_sitecustomize(tmp_path):
    ran = passlab("exec", "--", "sh", "-c", "cat; exit 7", stdin="given")
    assert (ran.status, ran.out) == (7, "given") and "no Triton kernel was run" in ran.err
    write(tmp_path, "MARK = 'own'", "", "sitecustomize.py")
    code = "import json, sys, sitecustomize; print(json.dumps([sitecustomize.MARK, 'torch' in sys.modules]))"
    assert json.loads(execute("-c", code, env={"PYTHONPATH": str(tmp_path)}).out) == ["own", False]
    assert_refused(passlab("exec", "pytest"), "after `--`")
    assert_refused(passlab("exec", "--", "no-such-program"), "cannot start")
    assert_refused(passlab("exec", "--arch", "sm_100", "--", "true"), "sm_80 to sm_90")
