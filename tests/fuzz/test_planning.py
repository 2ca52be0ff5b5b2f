"""The choice of programs and the sorting of hits, neither of which needs a compiler."""

import dataclasses
import random

import pytest

from passlab.model.campaign import Hit, Plan, Reach, Triaged, Tried
from passlab.model.cell import Release
from passlab.model.program import Program
from passlab.model.seed import BITS, INDEX, KERNEL, LAYOUT, NEST
from passlab.model.status import Status
from passlab.model.target import DEFAULT_ARCHS, SM_90
from passlab.workflows.fuzz.groups import HitGroup, same_bug
from passlab.workflows.fuzz.planner import Planner

pytestmark = pytest.mark.quick
RELEASE = Release("3.9.0")
PLAN = Plan(5, (RELEASE,), DEFAULT_ARCHS)


def planned(width, batches=80):
    """Up to `width` batches are under way, and they end in any order."""
    planner, chance, running, seeds = Planner(PLAN), random.Random(width), [], []
    while len(seeds) < batches:
        while len(running) < width and len(seeds) < batches and planner.can_plan(len(seeds)):
            running.append(planner.batch(len(seeds)))
            seeds.append(running[-1].seeds)
        done = running.pop(chance.randrange(len(running)))
        reaches = tuple(Reach(seed, 100, (seed.streams[-1] % 300,)) for seed in done.seeds)
        planner.learn(planner.news(Tried(done.number, {}, reaches=reaches)))
    return seeds


def test_the_programs_do_not_depend_on_the_number_of_jobs():
    assert planned(1) == planned(3) == planned(64)


def test_programs_that_reach_something_new_get_children():
    planner, first = Planner(PLAN), Planner(PLAN).batch(0).seeds
    planner.learn(Tried(0, {}, reaches=(Reach(first[0], 100, (1, 2)), Reach(first[1], 100, (2,)))))
    for number in range(1, 40):
        planner.learn(Tried(number, {}))
    children = [seed for number in (40, 42) for seed in planner.batch(number).seeds if len(seed.streams) > 1]
    assert children and {seed.streams[0] for seed in children} == {first[0].streams[0]}


def test_given_cells_are_kept_to():
    batch = Planner(dataclasses.replace(PLAN, warps=(2,), stages=(5,))).batch(1)
    assert {(seed.arch, seed.warps, seed.stages) for seed in batch.seeds} == {(SM_90, 2, 5)}


@pytest.mark.parametrize("families", [(NEST,), (KERNEL, LAYOUT, NEST, INDEX, BITS)])
def test_the_families_are_those_of_the_plan(families):
    planner = Planner(dataclasses.replace(PLAN, families=families))
    assert {seed.family for number in range(8) for seed in planner.batch(number).seeds} == set(families)


def group_with(status, message, *bodies):
    group, seeds = HitGroup(0), Planner(PLAN).batch(0).seeds
    for seed, body in zip(seeds, bodies):
        group.add(Hit(seed, RELEASE, Program((), (f"def kernel(x):\n    {body}",), {}), status, "a-pass", message))
    return group


def examine(group, *ingredients):
    hit = group.next_hit()
    group.examined.append(Triaged("", hit.seed, RELEASE, hit.status, hit.guilty, hit.message, ingredients))
    return hit.program.definitions[0].split()[-1]


BODIES = ("tl.sum(tl.gather(x))", "tl.gather(x)", "tl.sum(tl.cumsum(tl.sum(x)))")


def test_a_message_that_names_a_cause_is_one_bug():
    group = group_with(Status.COMPILER_FAILURE, "Assertion `rank == 2' failed.", *BODIES)
    assert examine(group, "gather") == "tl.gather(x)" and group.next_hit() is None


def test_wrong_results_are_told_apart_by_what_their_reduced_cases_hold():
    group = group_with(Status.WRONG_RESULT, "it differs", *BODIES)
    assert [examine(group, "gather"), examine(group, "cumsum")] == list(BODIES[1:])
    assert group.next_hit() is None and not same_bug(*group.examined)
    assert same_bug(
        dataclasses.replace(group.examined[0], ingredients=("gather", "num_ctas", "mod")), group.examined[0]
    )
