"""Causes and signatures, read from what each release printed. `scripts/save_compiler_output.py` saved that."""

import collections
import itertools
import json

import pytest
from support import DATA, KERNELS

from passlab.judge.compiling import classify
from passlab.model.cards import parse_arch
from passlab.model.cell import Cell, Release
from passlab.model.compiled import Step
from passlab.model.messages import Raised
from passlab.model.signature import normalise
from passlab.model.status import Status
from passlab.report import known
from passlab.report.wording.problems import message_of
from passlab.toolchain import releases
from passlab.toolchain.attempt import Attempt
from passlab.toolchain.compiler_output import read_cause

pytestmark = pytest.mark.quick
EXPECTED = json.loads((KERNELS / "expected.json").read_text())


def saved(release):
    return json.loads((DATA / "compiler_output" / f"{release}.json").read_text())


def judged(release, output):
    attempt = Attempt(
        steps=[Step(output["stage"], 1, output["pass"])],
        ending=output["ending"],
        cause=read_cause(output["log"], output["ending"], output["exception"]),
        raised=Raised(output["exception"], "") if output["exception"] else None,
        log=output["log"],
    )
    return classify(Cell(Release(release), parse_arch(output["arch"]), None), attempt)


def expected(release, output):
    (failure,) = (
        each for each in EXPECTED[output["script"]]["failures"] if release in each["on"].get(output["arch"], ())
    )
    return failure


@pytest.mark.parametrize("release", releases.ALL)
def test_each_failure_has_its_pass_and_cause(release):
    assert saved(release)
    for output in saved(release):
        result, failure = judged(release, output), expected(release, output)
        assert (result.status, result.guilty) == (Status.COMPILER_FAILURE, failure["pass"])
        assert (failure["message"] or failure["ends"]).removeprefix("error: ") in message_of(result)
        assert "/" not in result.signature.gist
        assert result.location is None or result.location.file == f"/home/user/kernels/{output['script']}.py"
        assert len(result.log.splitlines()) <= 41 and "tt.func" not in result.log.partition("see current")[0]


def test_failures_share_a_signature_just_where_they_share_pass_and_cause():
    """So neither the release, nor the kernel, nor whether the process aborts or raises, is part of it."""
    signatures = collections.defaultdict(set)
    for release in releases.ALL:
        for output in saved(release):
            failure = expected(release, output)
            cause = " ".join((failure["message"] or failure["ends"]).split())
            signatures[failure["pass"], cause[:70]].add(judged(release, output).signature)
    assert {key: len(found) for key, found in signatures.items()} == dict.fromkeys(signatures, 1)
    assert all(one != other for one, other in itertools.combinations(signatures.values(), 2))


def test_a_known_bug_is_matched_by_its_cause_and_only_on_its_releases():
    (output,) = (each for each in saved("3.2.0") if each["script"] == "right_operand_chain")
    cases = {each.case for each in known.matching(judged("3.2.0", output))}
    assert "ir_cases/convert-triton-gpu-to-llvm/stmatrix-reshape-outs.mlir" in cases
    assert not any("fp8" in case for case in cases) and not known.matching(judged("3.9.0", output))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("expected 'tensor<4x8xi1, #blocked>' for %12", "expected 'tensor<64xi1>' for %arg3", True),
        ("source has 2 operands, but needs 3", "source  has 10 operands,\nbut needs 11", True),
        ("shape [1, 2, 3] at 0x7f00", "shape [8] at 0x55aa", True),
        ("'arith.select' op is wrong", "'arith.addf' op is wrong", False),
        ("mma v2 is unsupported", "mma v3 is unsupported", False),
    ],
)
def test_sizes_and_names_of_values_are_no_part_of_a_signature(one, other, same):
    assert (normalise(one) == normalise(other)) == same
