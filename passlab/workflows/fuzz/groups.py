"""Sorts hits into distinct bugs.

Hits with one status, pass and message form a group. A message that names a cause stands for one bug. A bare crash or a
wrong result could be any of several, so there the reduced case speaks: a hit that has all of its ingredients is taken
for the same bug, and the smallest hit that does not is reduced next.
"""

from __future__ import annotations

import dataclasses

from passlab.generate.novelty import OPERATORS, ingredients
from passlab.model import signature
from passlab.model.campaign import Hit, Triaged, signature_of, symptom_in
from passlab.model.codec import digest
from passlab.model.status import Status

_KEPT = 48  # Hits in a group, each with other ingredients.
_TRIES, _TRIES_IF_VAGUE = 3, 8


def is_vague(failure: Hit | Triaged) -> bool:
    return signature.is_vague(failure.status, symptom_in(failure))


def _explains(bug: Triaged, parts: frozenset[str]) -> bool:
    """Arithmetic often outlives a reduction without mattering, so it counts only where nothing else is left."""
    needed = set(bug.ingredients) - OPERATORS or set(bug.ingredients)
    return not is_vague(bug) or (parts >= needed if needed else not parts)


def same_bug(a: Triaged, b: Triaged) -> bool:
    one_explains_the_other = _explains(a, frozenset(b.ingredients)) or _explains(b, frozenset(a.ingredients))
    return signature_of(a) == signature_of(b) and one_explains_the_other


def group_of(hit: Hit) -> str:
    return digest(signature_of(hit))[:8]


def _rank(hit: Hit) -> tuple[object, ...]:
    """The newest release first, then the shortest program. No two hits tie, so the order of arrival leaves no trace."""
    return (
        [-part for part in hit.release.order[1]],
        sum(map(len, hit.program.definitions)),
        str(hit.seed),
        str(hit.release),
    )


@dataclasses.dataclass
class HitGroup:
    first_seconds: float
    count: int = 0
    examined: list[Triaged] = dataclasses.field(default_factory=list)
    _hits: dict[frozenset[str], Hit] = dataclasses.field(default_factory=dict)

    @property
    def example(self) -> Hit:
        return min(self._hits.values(), key=_rank)

    def add(self, hit: Hit) -> None:
        self.count += 1
        parts = ingredients(hit.program)
        self._hits[parts] = min(hit, self._hits.get(parts, hit), key=_rank)
        if len(self._hits) > _KEPT:
            del self._hits[max(self._hits, key=lambda each: _rank(self._hits[each]))]

    def next_hit(self) -> Hit | None:
        """What triage should look at now, if anything."""
        if not self.count:  # Only a damaged journal has triage without its hits.
            return None
        example = self.example
        vague = is_vague(example)
        if len(self.examined) >= (1 if example.status is Status.TIMEOUT else _TRIES_IF_VAGUE if vague else _TRIES):
            return None
        seen = {(each.seed, each.release) for each in self.examined}
        bugs = [each for each in self.examined if each.status.is_fault]
        unexplained = (hit for parts, hit in self._hits.items() if not any(_explains(bug, parts) for bug in bugs))
        return min((hit for hit in unexplained if (hit.seed, hit.release) not in seen), key=_rank, default=None)
