"""IR that states its own call: reading it, and shrinking a failure into a lit case of it."""

import shutil
import subprocess

import pytest
from support import DATA, NEW, ROOT, assert_refused, passlab, repro

from passlab.model.errors import PasslabError
from passlab.session.ir_call import read_call

STATED = DATA / "call_v1.ttir"


def test_a_stated_call_is_run():
    (row,) = repro(STATED, "--triton", NEW, "--verify", "--strict").rows
    assert (row["verified"], row["checked_through"]) == (True, "ptx")


@pytest.mark.quick
def test_drawn_values_never_change_and_a_call_is_written_as_it_is_read():
    call = read_call(STATED.read_text())
    assert call.arguments[0].contents()[:8].hex() == "e68a473fe71f703f"
    assert read_call(call.comments()) == call


@pytest.mark.quick
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("CALL: v1", "CALL: v2", "takes a newer passlab"),
        ("grid 2 1 1", "grid 2", "expected one line like"),
        ("i32[4] 3 0 2 1", "i32[4] 3 0 2", "needs 4 of its values"),
        ("n = i32 100", "n = i8 1000", "cannot read"),
        ("n = i32", "rows = i32", "the same name"),
        ("fp32[128]", "fp32[99999999999]", "a tensor has from 1 to"),
    ],
)
def test_a_bad_call_is_refused(old, new, words):
    with pytest.raises(PasslabError, match=words):
        read_call(STATED.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("// ARGUMENT: n = i32 100\n", "", "takes 4 arguments"),
        ("n = i32 100", "n = i32[1] 100", "n is"),
        ("x = fp32", "x = fp16", "x is"),
    ],
)
def test_a_call_must_fit_its_kernel(tmp_path, old, new, words):
    (path := tmp_path / "case.ttir").write_text(STATED.read_text().replace(old, new))
    assert_refused(repro(path, "--verify"), words)


@pytest.mark.slow
def test_a_fault_of_the_lowering_becomes_a_lit_case(tmp_path):
    (suite := tmp_path / "suite").mkdir()
    shutil.copy(ROOT / "ir_cases" / "lit.cfg.py", suite)
    script, cell = DATA / "lowering" / "descending_rows.py", ["--triton", "3.6.0", "--arch", "sm_90", "--verify"]
    ran = passlab("reduce", script, *cell, "-o", tmp_path / "out", "--add-case", suite)
    assert ran.status == 0, ran.err
    (case,) = suite.glob("convert-triton-gpu-to-llvm/*.mlir")
    assert "convert-triton-gpu-to-llvm: emulated_fault" in case.read_text()
    lit = subprocess.run(["lit", suite, "-Dtriton=3.6.0"], capture_output=True, text=True)
    assert "Expectedly Failed: 1" in lit.stdout, lit.stdout
