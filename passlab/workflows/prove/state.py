"""The state of a proof, which is always what its journal adds up to, and how its failing cases fall into bugs.

A failure whose message names its cause is one bug, whatever the op. A wrong result, a fault or a bare crash could be
any of several. There the shrunk case speaks: a case that has its op and all its ingredients is taken for the same bug.
"""

from __future__ import annotations

import collections

from passlab.generate.lowerings.simpler import ingredients, size
from passlab.model.errors import PasslabError
from passlab.model.proof import CASES, ExaminedCase, JudgedBatch, JudgedCase, Proof, ProofEnded, ProofPlan
from passlab.model.signature import is_vague
from passlab.workflows.journal import BaseJournal
from passlab.workflows.prove.plan import enumerated, lanes

JournalLine = JudgedBatch | ExaminedCase | ProofEnded
_MOST_EXAMINED = 6  # In one group.


class Journal(BaseJournal[ProofPlan, JournalLine]):
    noun, version = "proof", 1
    plan_kind, line_kinds = ProofPlan, (JudgedBatch, ExaminedCase, ProofEnded)


def group_of(judged: JudgedCase) -> tuple[object, ...]:
    vague = is_vague(judged.status, judged.symptom)
    return judged.signature, judged.symptom if vague else None, judged.case.op if vague else None


def explains(bug: ExaminedCase, judged: JudgedCase) -> bool:
    if bug.smallest is None or group_of(bug.smallest) != group_of(judged):
        return False
    if not is_vague(judged.status, judged.symptom):
        return True
    fails_there = judged.release == bug.found.release or judged.release.version in bug.fails_on
    return fails_there and ingredients(judged.case).issuperset(bug.ingredients)


class ProofState:
    def __init__(self, journal: Journal, plan: ProofPlan) -> None:
        self.journal, self.plan = journal, plan
        self.batches: dict[int, JudgedBatch] = {}
        self.fates: collections.Counter[str] = collections.Counter()
        self.groups: dict[tuple[object, ...], list[JudgedCase]] = {}
        self.examined: list[ExaminedCase] = []
        self.seconds, self.has_ended = 0.0, False
        for entry in journal.entries():
            self._take(entry)
        self.resumed = self.fates.total()

    def record(self, entry: JournalLine) -> None:
        self.journal.add(entry)
        self._take(entry)

    def _take(self, entry: JournalLine) -> None:
        self.has_ended = isinstance(entry, ProofEnded)
        if isinstance(entry, ExaminedCase):
            is_lost = entry.folder and not (self.journal.folder / entry.folder).is_dir()  # It is then written again.
            others = [each for each in self.examined if each.found.number != entry.found.number]
            self.examined = others if is_lost else [*others, entry]
        elif isinstance(entry, JudgedBatch):
            self.batches[entry.number], self.seconds = entry, max(self.seconds, entry.seconds)
            self.fates.update(each.fate for each in entry.cases)
            for each in (each for each in entry.cases if each.status.is_bug):
                self.groups.setdefault(group_of(each), []).append(each)

    def require_generator(self) -> None:
        if self.plan.generator != CASES:
            raise PasslabError(
                f"{self.journal.folder} has the cases of another version of passlab; its results still open, "
                "but further search needs a new folder"
            )

    def report_for(self, judged: JudgedCase) -> str | None:
        """The folder of the report that it is taken for."""
        own = next((each for each in self.examined if each.found.number == judged.number), None)
        if own and own.folder:
            return own.folder
        forms = [judged] if own is None else [own.smallest] if own.smallest else []
        return next((bug.folder for bug in self.examined for each in forms if bug.folder and explains(bug, each)), None)

    def next_to_examine(self, group: tuple[object, ...]) -> JudgedCase | None:
        """The newest release first, and then the simplest case."""
        examined = [each for each in self.examined if group_of(each.found) == group]
        if len(examined) >= _MOST_EXAMINED:
            return None
        seen = {each.found.number for each in examined}
        unexplained = (
            each
            for each in self.groups[group]
            if each.number not in seen and not any(explains(bug, each) for bug in examined)
        )
        return min(
            unexplained, key=lambda each: ([-part for part in each.release.order[1]], size(each.case)), default=None
        )

    def summary(self, interrupted: bool) -> Proof:
        failing = (each for group in self.groups.values() for each in group)
        return Proof(
            folder=str(self.journal.folder),
            plan=self.plan,
            seconds=self.seconds,
            cases=tuple(each for _, batch in sorted(self.batches.items()) for each in batch.cases),
            examined=tuple(self.examined),
            like={each.number: folder for each in failing if (folder := self.report_for(each))},
            small_families=sum(len(enumerated(self.plan, *lane)) for lane in lanes(self.plan)),
            resumed=self.resumed,
            interrupted=interrupted,
        )
