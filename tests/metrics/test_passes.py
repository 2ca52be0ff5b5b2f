"""`passes`, `case`, and the IR around a pass."""

import itertools
import shutil
import subprocess
import sys

import pytest
from support import KERNELS, NEW, OLD, ROOT, THOROUGH, assert_refused, passlab, write

from passlab.generate.programs import generate
from passlab.ir.changes import kept_lines
from passlab.ir.listing import Listing
from passlab.ir.text import without_locations
from passlab.model.cell import version_tuple
from passlab.model.errors import PasslabError
from passlab.model.seed import KERNEL, Seed
from passlab.model.target import SM_90
from passlab.reduce.script import render
from passlab.session.axes import Axes
from passlab.session.ir_file import own_ir
from passlab.session.script import ScriptFile
from passlab.toolchain.lab import Lab
from passlab.toolchain.releases import Toolchain
from passlab.workflows.case import new_case
from passlab.workflows.passes import pipeline

CHAIN, MATMUL = KERNELS / "right_operand_chain.py", "tritongpu-accelerate-matmul"
TWICE = """
tt.func @f(%x: i32) -> i32 {
  %one = arith.constant 1 : i32
  %a = arith.addi %x, %one : i32
  %b = arith.addi %x, %one : i32
  %c = arith.muli %a, %b : i32
  tt.return %c : i32
}
"""


@pytest.mark.quick
def test_new_numbers_are_no_change_but_another_operand_is():
    renamed = TWICE.replace("%a", "%7").replace("%c ", "%9 ")
    assert len(kept_lines(Listing(TWICE), Listing(renamed))) == 7
    swapped = kept_lines(Listing(TWICE), Listing(renamed.replace("%7, %b", "%b, %7")))
    assert set(range(7)) - set(swapped) == {4}


def test_a_failing_cell_is_chosen_and_listed_up_to_its_guilty_pass():
    ran = passlab("passes", CHAIN, "--triton", OLD)
    lines = [line.split() for line in ran.out.splitlines()]
    assert ran.status == 1 and "sm_90," in lines[0] and "This is cell 2 of 2" in ran.out
    assert ["convert-triton-gpu-to-llvm", "FAILS"] in [each[1:] for each in lines] and "LLVM's optimiser" not in ran.out
    assert any(each[1:2] == [MATMUL] and "ttng.warp_group_dot," in each for each in lines) and "no change: " in ran.out


def test_the_ir_after_a_pass_is_what_opt_makes_of_that_before_it():
    before, after = (passlab("emit", CHAIN, "--arch", "sm_90", side, MATMUL).out for side in ("--before", "--after"))
    ran = passlab(
        "opt", f"--{MATMUL}", "--cse", f"--mlir-print-ir-before={MATMUL}", "--mlir-print-ir-after-all", stdin=before
    )
    dumps = ran.err.split("// -----// IR Dump ")[1:]
    assert [each.split()[:2] for each in dumps] == [["Before", MATMUL], ["After", MATMUL], ["After", "cse"]]
    assert ["warp_group_dot" in each for each in (before, after, *dumps)] == [False, True, False, True, True]
    assert dumps[1].count("\n  ") == after.count("\n  ")


def test_a_pass_that_fails_has_an_input_and_no_output():
    cell = CHAIN, "--triton", OLD, "--arch", "sm_90"
    before, after = (passlab("emit", *cell, side, "convert-triton-gpu-to-llvm") for side in ("--before", "--after"))
    assert (before.status, after.status, after.out) == (0, 1, "") and "allocation.offset" in before.out
    assert "is not among its passes" in passlab("emit", *cell[:1], "--arch", "sm_90", "--after", "no-such-pass").err


def lit(suite, *flags):
    command = [sys.executable, "-c", "from lit.main import main; main()", suite, *flags]
    return subprocess.run(command, capture_output=True, timeout=300).returncode


def test_a_case_passes_under_lit_can_fail_and_is_updated(tmp_path):
    case = tmp_path / "a.mlir"
    shutil.copy(ROOT / "ir_cases/lit.cfg.py", tmp_path)
    assert passlab("case", CHAIN, "--arch", "sm_90", "--pass", MATMUL, "-o", case).status == 0
    text = case.read_text()
    assert "#[[$MMA:.*]] = #ttg.nvidia_mma" in text and "ttng.warp_group_dot %[[" in text and "loc(" not in text
    assert (lit(tmp_path), lit(tmp_path, "-Dcontrol=1")) == (0, 0)
    case.write_text("// Mine.\n" + text.replace("cuda:90", "cuda:80"))
    assert lit(tmp_path) == 1 and passlab("case", case, "--update").status == 0
    assert (
        lit(tmp_path) == 0 and case.read_text().startswith("// Mine.\n// RUN") and "warp_group" not in case.read_text()
    )
    case.write_text(text.replace(f"%s --{MATMUL}", f"%s --{MATMUL} --cse"))
    assert passlab("case", case, "--update").status == 0 and f"CONTROL: --{MATMUL} --cse =>" in case.read_text()
    case.write_text(text.replace("FileCheck %s", "FileCheck %s --check-prefix=OTHER"))
    assert_refused(passlab("case", case, "--update"), "one RUN line")
    assert_refused(passlab("case", CHAIN, "--pass", MATMUL, "-o", case), "exists")


def test_what_makes_no_case(tmp_path):
    (own := tmp_path / "own.mlir").write_text(f"// RUN: triton-opt %s -cse | FileCheck %s\n// CHECK: mine{TWICE}")
    assert_refused(passlab("case", own, "--update"), "its author's own")
    assert_refused(passlab("case", own, "--pass", "triton-licm", "-o", tmp_path / "a.mlir"), "changes nothing")
    assert not (tmp_path / "a.mlir").exists()


@pytest.mark.parametrize("release", [pytest.param(OLD, marks=pytest.mark.slow), NEW])
def test_the_checks_hold_for_every_pass_of_generated_programs(tmp_path, release):
    """`new_case` has LLVM's FileCheck try them, and raises InternalError if they do not."""
    axes, written = Axes((Toolchain(release),), (SM_90,)), 0
    with Lab() as lab:
        for number in range(12 if THOROUGH else 1):
            program = generate(Seed(KERNEL, version_tuple(release)[:2], SM_90, 4, 2, (number,)))[0]
            stages = pipeline(lab, ScriptFile(str(write(tmp_path, render(program), ""))), axes, None, None).stages
            for before, after in itertools.pairwise(stages):
                ir = without_locations(before.text)
                if after.step.flag and ir != without_locations(after.text) and after.text.count("\n") < 3000:
                    try:
                        written += bool(new_case(lab, own_ir(ir, ("",)), axes, after.step.flag, None, None).checks)
                    except PasslabError as error:
                        print(after.step, error)
    print(f"{written} cases")
    assert written >= 8
