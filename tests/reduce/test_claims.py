"""Each sentence of a report, and the one under a matrix, must follow from the results that it is given."""

import dataclasses

import pytest

from passlab.model.cell import Cell, Release
from passlab.model.launch import Launch
from passlab.model.outcome import Result
from passlab.model.problems import NoLaunch, Quoted
from passlab.model.reduction import Environment, Evidence, Reduction
from passlab.model.status import Depth, Status
from passlab.model.target import SM_80, SM_90
from passlab.report import meaning
from passlab.report.issue import issue

pytestmark = pytest.mark.quick
LAUNCH = Launch("key", "source", "kernel", None)
FATES = {
    "F": {
        "status": Status.WRONG_RESULT,
        "guilty": "a-pass",
        "message": Quoted("wrong"),
        "checked_through": Depth.TTGIR,
    },
    "O": {"status": Status.COMPILER_FAILURE, "guilty": "another", "message": Quoted("abort")},
    "P": {"status": Status.OK, "verified": True, "checked_through": Depth.TTGIR},
    "U": {"status": Status.OK},
    "R": {"status": Status.REJECTED, "message": Quoted("no")},
    "L": {"status": Status.OUT_OF_RESOURCES, "message": Quoted("large")},
    "N": {"status": Status.REJECTED, "message": NoLaunch.LIKE_THIS_ONE},
}


def result(fate, minor=2, warps=4, arch=SM_90):
    return Result(Cell(Release(f"3.{minor}.0"), arch, None if fate == "N" else LAUNCH, warps, 3), **FATES[fate])


def scan(fates):
    """A letter for each release from 3.0 on. A space is one that was not tried."""
    return tuple(result(fate, minor) for minor, fate in enumerate(fates) if fate != " ")


def report(reduced, original=None, neighbours=()):
    failure = result("F")
    environment = Environment(failure.cell.release, SM_90, None, "12", "3.11", None, "Linux")
    return issue(
        Evidence(Reduction(failure, failure), scan(reduced), scan(original or reduced), neighbours, environment, 1)
    )


@pytest.mark.parametrize(
    ("reduced", "original", "last_good"),
    [
        ("PPF", None, "3.1.0"),
        ("POF", None, "3.0.0"),
        ("PPF", "POF", "3.0.0"),
        ("FPF", None, None),
        *((f"{fate}{fate}F", None, None) for fate in "OURLN"),
        ("PPF", "UOF", None),
    ],
)
def test_a_regression_needs_an_earlier_release_that_passes(reduced, original, last_good):
    text = report(reduced, original)
    assert f"It is a regression: {last_good} passes." in text if last_good else "regression" not in text


def test_releases_that_fail_in_another_way_are_named():
    assert "It fails in this way on 3.2.0. It fails in another way on 3.0.0 to 3.1.0." in report("OOF")


@pytest.mark.parametrize(
    ("fates", "fixed"),
    [
        ("FFFPP", "in 3.3.0"),
        ("FFFOP", "in 3.4.0"),
        *((f"FFF{fate}P", "by 3.4.0") for fate in " URLN"),
        *((f"FFFP{fate}", None) for fate in "FOURLN"),
    ],
)
def test_a_fix_needs_every_later_release_to_pass(fates, fixed):
    results = scan(fates)
    (group, *_) = meaning.groups(results)
    for text in (report(fates), meaning.where_it_fails(group, results)):
        assert f"fixed {fixed}" in text if fixed else "fixed" not in text.lower()


def test_a_failure_that_does_not_come_back_has_no_history():
    text = report("PPPPP")
    assert "did not fail in this way when it was tried again" in text
    assert "fixed" not in text.lower() and "regression" not in text


def test_each_neighbour_has_its_own_fate():
    neighbours = tuple(result(fate, warps=warps) for fate, warps in zip("PFOLU", (1, 2, 8, 16, 32)))
    assert (
        "passes with `num_warps=1`; still fails with `num_warps=2`; fails in another way with `num_warps=8`; "
        "is too large for the GPU with `num_warps=16`; is undecided with `num_warps=32`."
    ) in report("FFF", neighbours=neighbours)


def test_a_value_passes_only_if_it_clears_every_failing_cell():
    results = [result("F", warps=8, arch=arch) for arch in (SM_80, SM_90)] + [result("P", arch=SM_80)]
    group = meaning.groups(results)[0]
    assert "passes" not in meaning.where_it_fails(group, results)
    assert "passes" not in meaning.where_it_fails(group, [*results, result("U")])
    assert "passes with 4 warps" in meaning.where_it_fails(group, [*results, result("P")])


def test_values_that_are_listed_are_not_all_said_to_fail_together():
    results = [result("F", warps=4, arch=SM_80), result("P", warps=8, arch=SM_80), result("P"), result("F", warps=8)]
    assert meaning.where_it_fails(meaning.groups(results)[0], results).startswith("fails in 2 of 4 cells with 4 or 8")


def test_a_build_is_not_called_a_release_nor_fixed_by_one():
    failure = result("F")
    build = dataclasses.replace(failure, cell=dataclasses.replace(failure.cell, release=Release("3.2.0", "/python")))
    environment = Environment(build.cell.release, SM_90, None, "12", "3.11", None, "Linux")
    text = issue(Evidence(Reduction(build, build), (*scan("  PPP"), build), (), (), environment, 1))
    assert "released wheel" not in text and "fixed" not in text.lower()
