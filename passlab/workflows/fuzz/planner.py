"""Chooses the programs of each batch.

A batch depends on the plan and on batches well before it, never on which job happened to finish first. So a seed gives
the same programs with any number of jobs, on a cluster, and across a kill.
"""

from __future__ import annotations

import bisect
import dataclasses

from passlab.generate.dice import Dice
from passlab.generate.gluon import FIRST_RELEASE
from passlab.model.campaign import Batch, Original, Plan, Reach, Tried
from passlab.model.cell import Release, version_tuple
from passlab.model.codec import digest
from passlab.model.seed import BITS, INDEX, KERNEL, LAYOUT, MUTANT, NEST, Seed
from passlab.model.target import Target

BATCH_SIZE = 16
_LEAST_LAG = 24  # Batches. It grows with the campaign, so that a large cluster is soon kept busy.
_PARENTS = 256  # The newest programs that reached something new.
_CHILDREN = 0.4  # Their children's share of all programs.
_LONGEST_LINE = 6  # Streams in a seed.
_WARPS, _STAGES = {1: 1.0, 2: 1.5, 4: 6.0, 8: 4.0, 16: 0.7}, {1: 1.5, 2: 2.0, 3: 4.0, 4: 1.5}


@dataclasses.dataclass
class _Lane:
    """One release and architecture. Batches take the lanes in turn."""

    release: Release
    arch: Target
    originals: list[Original] = dataclasses.field(default_factory=list)
    reached: set[int] = dataclasses.field(default_factory=set)
    parents: list[tuple[int, Seed, int]] = dataclasses.field(default_factory=list)  # With batch and draws.


class Planner:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._lanes = [_Lane(release, arch) for release in plan.releases for arch in plan.archs]
        self._learnt = 0  # The first batch that has not been learnt from.
        self._early: dict[int, Tried] = {}

    @property
    def combinations(self) -> int:
        return sum(len(lane.reached) for lane in self._lanes)

    def _lane(self, number: int) -> _Lane:
        return self._lanes[number % len(self._lanes)]

    def add_original(self, original: Original) -> None:
        for lane in self._lanes:
            if (lane.release, lane.arch) == (original.release, original.arch):
                lane.originals.append(original)

    def has_tried(self, number: int) -> bool:
        return number < self._learnt or number in self._early

    def can_plan(self, number: int) -> bool:
        return _horizon(number) <= self._learnt

    def news(self, tried: Tried) -> Tried:
        """Without what earlier batches are known to have reached."""
        reached = self._lane(tried.number).reached
        fresh = ((each, tuple(key for key in each.combinations if key not in reached)) for each in tried.reaches)
        return dataclasses.replace(
            tried, reaches=tuple(Reach(each.seed, each.draws, new) for each, new in fresh if new)
        )

    def learn(self, tried: Tried) -> None:
        self._early[tried.number] = dataclasses.replace(tried, hits=())
        while (due := self._early.pop(self._learnt, None)) is not None:
            lane = self._lane(due.number)
            for each in due.reaches:
                if not lane.reached.issuperset(each.combinations):
                    lane.reached.update(each.combinations)
                    lane.parents.append((due.number, each.seed, each.draws))
            self._learnt += 1

    def promising(self) -> list[tuple[Release, Seed]]:
        """The programs that reached something new, the latest first."""
        found = [(number, lane.release, seed) for lane in self._lanes for number, seed, _ in lane.parents]
        return [(release, seed) for _, release, seed in sorted(found, key=lambda each: -each[0])]

    def batch(self, number: int) -> Batch:
        lane, dice = self._lane(number), Dice([int(digest(self.plan.seed, number), 16)])
        known = bisect.bisect_left(lane.parents, _horizon(number), key=lambda parent: parent[0])
        parents = lane.parents[max(known - _PARENTS, 0) : known]
        seeds = tuple(
            self._child(dice, *dice.pick(parents)[1:]) if parents and dice.chance(_CHILDREN) else self._new(dice, lane)
            for _ in range(BATCH_SIZE)
        )
        wanted = {seed.original for seed in seeds}
        originals = {each.name: each.program for each in lane.originals if each.name in wanted}
        return Batch(number, lane.release, lane.arch, seeds, originals)

    def _stages(self, dice: Dice) -> int:
        return dice.pick(self.plan.stages) if self.plan.stages else dice.weighted(_STAGES)

    def _new(self, dice: Dice, lane: _Lane) -> Seed:
        release = version_tuple(lane.release.version)[:2]
        shares = {
            KERNEL: 7,
            LAYOUT: 1.5 * (release >= FIRST_RELEASE),
            MUTANT: (4 if self.plan.scripts else 1.5) * bool(lane.originals),
            NEST: 4,
            INDEX: 1.5,
            BITS: 1,
        }
        family = dice.weighted({name: share for name, share in shares.items() if name in self.plan.families})
        warps = dice.pick(self.plan.warps) if self.plan.warps else dice.weighted(_WARPS)
        original = self._original(dice, lane).name if family == MUTANT else ""
        return Seed(family, release, lane.arch, warps, self._stages(dice), (dice.below(1 << 40),), (0,), original)

    def _original(self, dice: Dice, lane: _Lane) -> Original:
        """The user's own kernels, however few, get most of the mutations."""
        own = [each for each in lane.originals if each.origin in (self.plan.scripts or ())]
        return dice.pick(own if own and dice.chance(0.7) else lane.originals)

    def _child(self, dice: Dice, parent: Seed, draws: int) -> Seed:
        """Starts as its parent does, and ends in its own way."""
        start = max(int(draws * (0.3 + 0.7 * dice.fraction())), 1)
        kept = min(bisect.bisect_left(parent.starts, start), _LONGEST_LINE - 1)
        streams, starts = (*parent.streams[:kept], dice.below(1 << 24)), (*parent.starts[:kept], start)
        return dataclasses.replace(parent, streams=streams, starts=starts, stages=self._stages(dice))


def _horizon(number: int) -> int:
    """The first batch that the batch `number` knows nothing of."""
    return number - max(_LEAST_LAG, number // 8)
