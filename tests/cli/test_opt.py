import pytest
from support import KERNELS, NEW, OLD, ROOT, assert_refused, passlab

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


@pytest.mark.parametrize("release", [OLD, NEW])
@pytest.mark.parametrize("flags", [["-canonicalize"], ["--pass-pipeline=builtin.module(tt.func(canonicalize), cse)"]])
def test_passes_from_standard_input(release, flags):
    ran = passlab("opt", "-", "--triton", release, *flags, stdin=SUM)
    assert ran.status == 0 and "tt.return %arg0" in ran.out
    assert "addi" not in ran.out and "loc(" not in ran.out


@pytest.mark.parametrize("release", [OLD, NEW])
def test_options_reach_the_pass(release):
    flag = "--convert-triton-to-tritongpu=target=cuda:86 num-warps=2"
    out = passlab("opt", "--triton", release, flag, stdin=SUM).out
    assert 'num-warps" = 2' in out and '"cuda:86"' in out and 'threads-per-warp" = 32' in out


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
def test_verify_diagnostics(release, comment, complaint):
    ran = passlab("opt", "--triton", release, "-verify-diagnostics", stdin=BAD_RANGE % comment)
    assert ran.status == bool(complaint) and complaint in ran.err


@pytest.mark.parametrize("release", ["3.7.1", NEW])
def test_unregistered_ops(release):
    text = 'tt.func @f(%x: i32) {\n  "use"(%x) : (i32) -> ()\n  tt.return\n}'
    assert '"use"' in passlab("opt", "--triton", release, "-allow-unregistered-dialect", "-cse", stdin=text).out
    assert passlab("opt", "--triton", release, "-cse", stdin=text).status == 1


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
def test_unbound_passes_and_options(flag, cause):
    assert_refused(passlab("opt", flag, stdin=SUM), cause)


def test_emit_prints_the_stages_before_a_failure():
    cell = (KERNELS / "right_operand_chain.py", "--triton", OLD, "--arch", "sm_90", "--stage")
    before, after = passlab("emit", *cell, "ttgir"), passlab("emit", *cell, "ptx")
    assert before.status == 0 and "warp_group_dot" in before.out
    assert (after.status, after.out) == (1, "") and "in convert-triton-gpu-to-llvm" in after.err
