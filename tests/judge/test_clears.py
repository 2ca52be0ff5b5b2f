"""When a result shows that a failure is gone, and what `git bisect` is then told."""

import dataclasses
import json

import pytest
from support import KERNELS, repro

from passlab.model.cell import Cell, Release
from passlab.model.outcome import Result
from passlab.model.status import Depth, Status
from passlab.model.target import SM_90

pytestmark = pytest.mark.quick
COMPILED = Result(Cell(Release("3.9.0"), SM_90, None), Status.OK)


def result(status=Status.OK, **known):
    return dataclasses.replace(COMPILED, status=status, **known)


FAILURES = {
    "abort": result(Status.COMPILER_FAILURE),
    "wrong pass": result(Status.WRONG_RESULT, verified=False, checked_through=Depth.TTGIR),
    "wrong PTX": result(Status.WRONG_RESULT, verified=False, checked_through=Depth.PTX),
    "wrong run": result(Status.WRONG_RESULT, verified=False, ran=True, checked_through=Depth.BINARY),
    "fault": result(Status.GPU_FAULT, ran=True, checked_through=Depth.BINARY),
}


@pytest.mark.parametrize(
    ("later", "cleared"),
    [
        (COMPILED, ["abort"]),
        (result(verified=True, checked_through=Depth.TTGIR), ["abort", "wrong pass"]),
        (result(verified=True, checked_through=Depth.PTX), ["abort", "wrong pass", "wrong PTX"]),
        (result(ran=True), ["abort", "fault"]),
        (result(ran=True, verified=True, checked_through=Depth.BINARY), list(FAILURES)),
        (result(Status.REJECTED), []),
        (result(Status.OUT_OF_RESOURCES), []),
        *((failure, []) for failure in FAILURES.values()),
    ],
)
def test_a_result_clears_only_what_it_was_checked_far_enough_for(later, cleared):
    assert [name for name, failure in FAILURES.items() if later.clears(failure)] == cleared


def test_right_ptx_does_not_clear_a_bug_that_a_gpu_showed(tmp_path):
    script, bad = KERNELS / "row_total_snapshots.py", tmp_path / "bad.json"
    (row,) = repro(script, "--verify").rows
    assert (row["status"], row["verified"], row["checked_through"]) == ("ok", True, "ptx")
    row |= {"status": "wrong_result", "verified": False, "ran": True, "checked_through": "binary"}
    bad.write_text(json.dumps({"results": [row]}))
    assert repro(script, "--verify", "--bisect", bad).status == 125


@pytest.mark.parametrize("mistake", [["--warps", "3"], ["--unheard-of"], []])
def test_a_mistake_in_the_command_ends_a_bisection_and_blames_no_commit(mistake, tmp_path):
    assert repro(KERNELS / "right_operand_chain.py", "--bisect", tmp_path / "missing.json", *mistake).status == 130
