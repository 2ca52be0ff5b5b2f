"""Files in upstream's style, under `ir_cases/lit.cfg.py`."""

import json
import shutil
import subprocess
import sys

import pytest
from support import NEW, ROOT

pytestmark = pytest.mark.xdist_group("lit")
SUM = """
tt.func @sum(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %total = arith.addi %x, %zero : i32
  tt.return %total : i32
}
"""
BAD = "tt.func @f() {\n  %i = tt.make_range {end = 3 : i32, start = 0 : i32} : tensor<4xi32>\n  tt.return\n}\n"
TWO_TYPES = """
// expected-note @+1 {{prior use}}
tt.func @f(%x: i32) -> f32 {
  // expected-error @+1 {{different type}}
  tt.return %x : f32
}
"""
ROWS = "#ttg.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>"
FOLDED = "FileCheck %s\n// CHECK-NOT: arith.addi\n" + SUM
FILES = {
    "plain": ("PASS", f"triton-opt %s -canonicalize | {FOLDED}"),
    "mismatch": ("FAIL", f"triton-opt %s -cse | {FOLDED}"),
    "misspelt_pass": ("FAIL", f"triton-opt %s -tritongpu-coalesc | {FOLDED}"),
    "misspelt_option": ("FAIL", f"triton-opt %s -tritongpu-pipeline=num-stage=2 -canonicalize | {FOLDED}"),
    "variable": ("PASS", f"TRITON_DEBUG=0 triton-opt %s -canonicalize | {FOLDED}"),
    "not": ("PASS", f"not triton-opt %s 2>&1 | FileCheck %s\n// CHECK: tt.make_range\n{BAD}"),
    "not_but_it_works": ("FAIL", f"not triton-opt %s\n{SUM}"),
    "no_crash": ("FAIL", f"not --crash triton-opt %s\n{BAD}"),
    "split": ("PASS", f"split-file %s %t && triton-opt %t/a && not triton-opt %t/b\n//--- a\n{SUM}//--- b\n{BAD}"),
    "layout": ("PASS", f'triton-tensor-layout -l "{ROWS}" -t "tensor<64xf32>" | FileCheck %s\n// CHECK: T30:1, T31:0'),
    "translate": (
        "PASS",
        "mlir-translate --mlir-to-llvmir %s | FileCheck %s\n// CHECK: define void @f\nllvm.func @f() { llvm.return }",
    ),
    "test_pass": ("UNSUPPORTED", f"triton-opt %s -test-print-alignment | {FOLDED}"),
    "switch": ("UNSUPPORTED", f"triton-opt %s --mlir-pretty-debuginfo | {FOLDED}"),
    "program": ("UNSUPPORTED", f"triton-opt %s | llc | {FOLDED}"),
    "note": ("UNSUPPORTED", f"triton-opt %s -verify-diagnostics\n{TWO_TYPES}"),
    "note_and_error": ("FAIL", f"triton-opt %s -split-input-file -verify-diagnostics\n{TWO_TYPES}// -----\n{BAD}"),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    suite = tmp_path_factory.mktemp("a suite")
    shutil.copy(ROOT / "ir_cases/lit.cfg.py", suite)
    for name, (_, text) in FILES.items():
        (suite / f"{name}.mlir").write_text(f"// RUN: {text}\n".replace(" %s", ' "%s"'))
    command = [sys.executable, "-c", "from lit.main import main; main()", suite, f"-Dtriton={NEW}", "-o", "rows.json"]
    subprocess.run(command, cwd=suite, capture_output=True, timeout=300)
    return {each["name"].split()[-1]: each for each in json.loads((suite / "rows.json").read_text())["tests"]}


@pytest.mark.parametrize("name", FILES)
def test_each_verdict(results, name):
    found = results[f"{name}.mlir"]
    assert found["code"] == FILES[name][0], found["output"]


def test_what_is_lacking_is_named(results):
    assert (
        "--test-print-alignment" in results["test_pass.mlir"]["output"] and "llc" in results["program.mlir"]["output"]
    )
