"""The search that every reduction uses.

A pass turns a case into a list of edits, each a function that gives a new case or None. The engine tries them in
order, several at a time, and keeps a case only if it is smaller by the caller's measure and still passes the caller's
test. So it ends, and a pass cannot make it slip to another bug. After a success the pass is asked again and the search
goes on from the same position, since what was refused before it will mostly be refused again; whole rounds then repeat
until one changes nothing. At that point no single edit helps.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Edit = Callable[[], T | None]
Pass = Callable[[T], Sequence[Edit[T]]]


@dataclass
class Search(Generic[T]):
    best: T
    size: Callable[[T], Any]  # Smaller is better.
    identity: Callable[[T], Hashable]
    # Tests cases side by side. For each it gives the case, with whatever the test learnt of it, or None.
    test: Callable[[Sequence[T]], Sequence[T | None]]
    width: int = 1
    deadline: float = float("inf")  # A reading of `time.monotonic`.
    on_progress: Callable[[Search[T], bool], None] = lambda search, improved: None
    tried: int = 0
    minimal: bool = False
    history: list[T] = field(default_factory=list)  # Every earlier best, oldest first.
    _refused: set[Hashable] = field(default_factory=set)

    def run(self, passes: Sequence[Pass[T]]) -> T:
        idle = 0  # Passes in a row that found nothing.
        while idle < len(passes):
            for each in passes:
                idle = 0 if self._exhaust(each) else idle + 1
                if time.monotonic() > self.deadline:
                    return self.best
                if idle == len(passes):
                    break
        self.minimal = True
        return self.best

    def _exhaust(self, propose: Pass[T]) -> bool:
        improved, start = False, 0
        while (position := self._improve(propose(self.best), start)) is not None:
            improved, start = True, position
        return improved

    def _improve(self, edits: Sequence[Edit[T]], start: int) -> int | None:
        """Returns the position of the edit that was kept."""
        candidates = self._candidates(edits, start)
        while time.monotonic() < self.deadline:
            batch = [candidate for _, candidate in zip(range(self.width), candidates)]
            if not batch:
                break
            outcomes = self.test([case for _, case in batch])
            self.tried += len(batch)
            self._refused.update(self.identity(case) for (_, case), kept in zip(batch, outcomes) if kept is None)
            if successes := [case for case in outcomes if case is not None]:
                self.history.append(self.best)
                self.best = min(successes, key=self.size)
            self.on_progress(self, bool(successes))
            if successes:
                return next(position for (position, _), kept in zip(batch, outcomes) if kept is not None)
        return None

    def _candidates(self, edits: Sequence[Edit[T]], start: int) -> Iterator[tuple[int, T]]:
        limit, offered = self.size(self.best), set()
        for position in range(start, len(edits)):
            case = edits[position]()
            if case is not None and (key := self.identity(case)) not in self._refused and key not in offered:
                offered.add(key)
                if self.size(case) < limit:
                    yield position, case


def chunks(count: int) -> Iterator[range]:
    """Runs of positions to drop: halves, then quarters, down to single ones, each size from the end backwards."""
    size = 1 << max(count - 1, 1).bit_length() - 1
    while size:
        yield from (range(max(end - size, 0), end) for end in range(count, 0, -size))
        size //= 2
