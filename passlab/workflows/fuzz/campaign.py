"""The state of a campaign, which is always what its journal adds up to."""

from __future__ import annotations

import collections
import dataclasses

from passlab.model.campaign import Batch, FoundBug, Hit, Lost, Original, Plan, RanElsewhere, Summary, Triaged, Tried
from passlab.model.cell import Release
from passlab.model.errors import PasslabError
from passlab.model.seed import GENERATOR, Seed
from passlab.workflows.fuzz.groups import HitGroup, group_of
from passlab.workflows.fuzz.journal import Journal, JournalLine
from passlab.workflows.fuzz.planner import Planner


class Campaign:
    def __init__(self, journal: Journal, plan: Plan) -> None:
        self.journal, self.plan = journal, plan
        self.corpus: list[Original] = []
        self.planner = Planner(plan)
        self.groups: dict[str, HitGroup] = {}
        self.fates: collections.Counter[str] = collections.Counter()
        self.seconds, self.ran, self.batches = 0.0, 0, 0
        self.lost: list[Lost] = []
        self.imported: set[str] = set()
        self._group_of_hit: dict[tuple[Seed, Release], str] = {}
        for entry in journal.entries():
            self._take(entry)

    def record(self, entry: JournalLine) -> None:
        entry = self.planner.news(entry) if isinstance(entry, Tried) else entry
        self.journal.add(entry)
        self._take(entry)

    def _take(self, entry: JournalLine) -> None:
        if isinstance(entry, Original):
            self.corpus.append(entry)
            self.planner.add_original(entry)
        elif isinstance(entry, Triaged):
            # It follows its hit, since the release that wrote it may have named groups otherwise.
            group = self._group_of_hit.get((entry.seed, entry.release), entry.group)
            self.groups.setdefault(group, HitGroup(self.seconds)).examined.append(entry)
        else:
            if isinstance(entry, RanElsewhere):
                self.imported.add(entry.checksum)
            else:
                self.planner.learn(entry)
                self.lost += entry.lost
                self.fates.update(entry.fates)
                self.seconds, self.batches = max(self.seconds, entry.seconds), self.batches + 1
            self.ran += entry.ran
            for hit in entry.hits:
                group = self._group_of_hit[hit.seed, hit.release] = group_of(hit)
                self.groups.setdefault(group, HitGroup(self.seconds)).add(hit)

    def require_generator(self) -> None:
        if self.plan.generator != GENERATOR:
            raise PasslabError(
                f"{self.journal.folder} was searched with another version of the generator; its findings still open, "
                "but further search needs a new folder"
            )

    def batch_of(self, release: Release, seeds: tuple[Seed, ...]) -> Batch:
        """The seeds must be for one architecture."""
        wanted = {seed.original for seed in seeds}
        originals = (each for each in self.corpus if each.name in wanted)
        return Batch(0, release, seeds[0].arch, seeds, {each.name: each.program for each in originals})

    def hit(self, seed: Seed) -> Hit | None:
        entries = (each for each in self.journal.entries() if isinstance(each, (Tried, RanElsewhere)))
        return next((hit for entry in entries for hit in entry.hits if hit.seed == seed), None)

    @property
    def reported(self) -> list[Triaged]:
        return [each for group in self.groups.values() for each in group.examined if each.folder]

    def summary(self) -> Summary:
        groups = sorted(self.groups.values(), key=lambda group: group.first_seconds)
        bugs = (
            FoundBug(each, group.count, group.first_seconds)
            for group in groups
            for each in group.examined
            if each.folder
        )
        dismissed = (
            group for group in groups if group.examined and not any(each.status.is_fault for each in group.examined)
        )
        return Summary(
            folder=str(self.journal.folder),
            plan=self.plan,
            seconds=self.seconds,
            fates=dict(self.fates.most_common()),
            ran=self.ran,
            combinations=self.planner.combinations,
            bugs=tuple(bugs),
            waiting=tuple(_as_bug(group) for group in groups if group.count and not group.examined),
            dismissed=tuple(_as_bug(group) for group in dismissed if group.count),
            lost=tuple(self.lost),
        )


def _as_bug(group: HitGroup) -> FoundBug:
    hit = group.example
    return FoundBug(
        Triaged(group_of(hit), hit.seed, hit.release, hit.status, hit.guilty, hit.message, symptom=hit.symptom),
        group.count,
        group.first_seconds,
    )


def differences(stored: Plan, wanted: Plan) -> list[str]:
    """The options in which two plans differ."""
    flags = {"seed": "--seed", "releases": "--triton", "archs": "--arch", "warps": "--warps", "stages": "--stages"}
    flags |= {"scripts": "--corpus or --no-corpus", "families": "--family"}
    a, b = dataclasses.asdict(stored), dataclasses.asdict(wanted)
    return [flag for name, flag in flags.items() if a[name] != b[name]]
