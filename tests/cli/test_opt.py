"""Most of these share a lab, and so start each release once. The command line is driven where it is the subject."""

import pytest
from support import KERNELS, NEW, OLD, ROOT, assert_refused, passlab

from passlab.model.errors import PasslabError
from passlab.model.flags import read_opt_flags
from passlab.model.jobs import CompileJob, OptJob
from passlab.model.target import SM_90
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import resolve
from passlab.workflows.opt import run_opt

pytestmark = pytest.mark.xdist_group("opt")
SUM = """
tt.func @sum(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %sum = arith.addi %x, %zero : i32
  tt.return %sum : i32
}
"""
BAD_RANGE = (
    "tt.func @f() {\n%s\n  %%i = tt.make_range {end = 3 : i32, start = 0 : i32} : tensor<4xi32>\n  tt.return\n}\n"
)


@pytest.fixture(scope="module")
def lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def opt(lab):
    def run(release, text, *flags):
        return run_opt(lab, lab.host(resolve([release])[0], torch=False), text, "-", read_opt_flags(flags))

    return run


def test_passes_from_standard_input():
    ran = passlab("opt", "-", "--triton", OLD, "-canonicalize", stdin=SUM)
    assert ran.status == 0 and "tt.return %arg0" in ran.out


@pytest.mark.parametrize("release", [OLD, NEW])
@pytest.mark.parametrize("flag", ["-canonicalize", "--pass-pipeline=builtin.module(tt.func(canonicalize), cse)"])
def test_both_spellings_of_a_pipeline(opt, release, flag):
    out = opt(release, SUM, flag).output
    assert "tt.return %arg0" in out and "addi" not in out and "loc(" not in out


@pytest.mark.parametrize("release", [OLD, NEW])
def test_options_reach_the_pass(opt, release):
    out = opt(release, SUM, "--convert-triton-to-tritongpu=target=cuda:86 num-warps=2").output
    assert 'num-warps" = 2' in out and '"cuda:86"' in out and 'threads-per-warp" = 32' in out


@pytest.mark.parametrize(
    ("release", "name", "default"),
    [
        (OLD, "tritongpu-warp-spec-code-partition", "producer-reg-dec=40 consumer-reg-inc=232"),
        (NEW, "nvgpu-warp-specialization", "num-stages=0"),
        (NEW, "tritongpu-pipeline", "num-stages=3"),
    ],
)
def test_an_option_that_is_left_out_has_upstreams_default(lab, release, name, default):
    job = CompileJob(SM_90, ir=lab.blobs.put(SUM), passes=(f"--{name}",))
    assert default in attempt(lab, lab.host(resolve([release])[0], torch=False).process, job).step.flag


def test_a_failing_part_is_reported_at_its_line_and_the_others_still_run():
    ran = passlab("opt", "-split-input-file", "-cse", stdin=SUM + "// -----\n" + BAD_RANGE % "" + "// -----\n" + SUM)
    assert ran.status == 1 and ran.out.count("@sum") == 2
    assert "10:" in ran.err and "tt.make_range" in ran.err


@pytest.mark.parametrize("release", [OLD, NEW])
@pytest.mark.parametrize(
    ("comment", "complaint"),
    [
        ("// expected-error @+1 {{number of elements}}", ""),
        ("// expected-error-re @below {{number of {{[a-z]+}}}}", ""),
        ("// expected-error @+2 {{number of elements}}", "was not produced"),
        ("", "unexpected error"),
    ],
)
def test_verify_diagnostics(opt, release, comment, complaint):
    ran = opt(release, BAD_RANGE % comment, "-verify-diagnostics")
    assert ran.failed == bool(complaint) and complaint in ran.errors


@pytest.mark.parametrize("release", ["3.7.1", NEW])
def test_unregistered_ops(opt, release):
    text = 'tt.func @f(%x: i32) {\n  "use"(%x) : (i32) -> ()\n  tt.return\n}'
    assert '"use"' in opt(release, text, "-allow-unregistered-dialect", "-cse").output
    assert opt(release, text, "-cse").failed


def test_an_old_wheel_cannot_allow_unregistered_ops(opt):
    ran = opt(OLD, 'tt.func @f() {\n  "use"() : () -> ()\n  tt.return\n}', "-allow-unregistered-dialect")
    assert ran.failed and "not bound by wheels before 3.7" in ran.errors


def test_an_abort_exits_1_and_names_the_pass():
    text = (ROOT / "ir_cases/convert-triton-gpu-to-llvm/stmatrix-reshape-outs.mlir").read_text()
    flags = ("--allocate-shared-memory", "--convert-triton-gpu-to-llvm=compute-capability=90")
    ran = passlab("opt", "--triton", OLD, *flags, stdin=text.replace("ttg.", "triton_gpu."))
    assert ran.status == 1 and "--convert-triton-gpu-to-llvm failed" in ran.err and "reshapeOuts" in ran.err


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--test-print-alignment", "not a pass that the Triton"),
        ("--tritongpu-coalesc", "did you mean --tritongpu-coalesce"),
        ("--tritongpu-pipeline=stages=2", "cannot set stages"),
        ("--tritongpu-pipeline=num-stages=two", "takes an int"),
    ],
)
def test_unbound_passes_and_options(lab, flag, cause):
    """Not by `run_opt`, where an error stops the lab."""
    job = OptJob(lab.blobs.put(SUM), "a.mlir", read_opt_flags([flag]), lab.limits.memory_bytes)
    host = lab.host(resolve([NEW])[0], torch=False)
    with pytest.raises(PasslabError, match=cause), host.process.fork(job) as process:
        process.receive()


def test_an_unbound_pass_is_refused():
    assert_refused(passlab("opt", "--no-such-pass", stdin=SUM), "not a pass that the Triton")


def test_ir_for_another_backend_is_refused(tmp_path):
    (tmp_path / "a.ttgir").write_text(f'module attributes {{"ttg.num-warps" = 4 : i32, ttg.target = "xpu"}} {{{SUM}}}')
    assert_refused(passlab("repro", tmp_path / "a.ttgir"), "only for NVIDIA and AMD")


def test_ir_of_64_lanes_is_not_compiled_for_nvidia(tmp_path):
    attributes = '"ttg.num-warps" = 4 : i32, "ttg.num-ctas" = 1 : i32, "ttg.threads-per-warp" = 64 : i32'
    (tmp_path / "a.ttgir").write_text(f"module attributes {{{attributes}}} {{ tt.func @f() {{ tt.return }} }}")
    assert [(row["arch"], row["status"]) for row in passlab("repro", tmp_path / "a.ttgir", "--json", "-").rows] == [
        ("gfx942", "ok")
    ]


@pytest.mark.parametrize("functions", [SUM, "tt.func @f() { tt.return }\ntt.func @g() { tt.return }"])
def test_ir_that_is_no_kernel_is_no_compiler_bug(functions, tmp_path):
    (tmp_path / "a.ttir").write_text(functions)
    ran = passlab("repro", tmp_path / "a.ttir", "--arch", "sm_90,gfx942", "--json", "-")
    assert ran.statuses == ["rejected"] * 2 and "is no kernel" in ran.rows[0]["message"]


def test_emit_prints_the_stages_before_a_failure():
    cell = (KERNELS / "right_operand_chain.py", "--triton", OLD, "--arch", "sm_90", "--stage")
    before, after = passlab("emit", *cell, "ttgir"), passlab("emit", *cell, "ptx")
    assert before.status == 0 and "warp_group_dot" in before.out
    assert (after.status, after.out) == (1, "") and "in convert-triton-gpu-to-llvm" in after.err
