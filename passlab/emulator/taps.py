"""`passlab.tap`, which is no instruction of PTX: it lets a caller see a register, and replace bits of it.

    passlab.tap.b32 result, value, number;
    passlab.tap.shared unused, number;        the same for all of shared memory

passlab puts it into inline assembly. A *turn* counts how often one thread has executed the taps of one number.
Only the first cluster of a batch is seen.
"""

from __future__ import annotations

import collections
import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from passlab.emulator.values import Array, spread

MOST_SEEN = 1 << 24  # Values, over all taps. What comes later is left out.


def packed(by_tap: Mapping[int, Array]) -> bytes:
    file = io.BytesIO()
    named: dict[str, Any] = {str(number): each for number, each in by_tap.items()}
    np.savez(file, **named)
    return file.getvalue()


def unpacked(data: bytes) -> dict[int, Array]:
    return {int(number): each for number, each in np.load(io.BytesIO(data)).items()}


class Taps:
    def __init__(self, threads: int, feeds: Mapping[int, Array]) -> None:
        """A feed has, by turn and thread, a value and the mask of the bits that are taken from it.

        That of shared memory has, by block, the bytes that it is to start with.
        """
        self.threads, self.feeds = threads, feeds
        self._turns: dict[int, Array] = collections.defaultdict(lambda: np.zeros(threads, np.int64))
        self._seen: dict[int, list[Array]] = collections.defaultdict(list)
        self._room = MOST_SEEN

    def pass_through(self, number: int, values: Array, active: Array) -> Array:
        ours = spread(values, self.threads)[0].astype(np.uint64)
        acting, turns, seen = spread(active, self.threads)[0], self._turns[number], self._seen[number]
        feed = self.feeds.get(number)
        for turn in np.unique(turns[acting]).tolist():
            now = acting & (turns == turn)
            if turn == len(seen) and self._room > 0:
                seen.append(np.zeros(self.threads, np.uint64))
                self._room -= self.threads
            if turn < len(seen):
                seen[turn][now] = ours[now]
            if feed is not None and turn < len(feed):
                ours ^= (ours ^ feed[turn, :, 0]) & feed[turn, :, 1] * now
        turns += acting
        return values if feed is None else ours.astype(values.dtype)[None]

    def look_at(self, number: int, memory: Array, active: Array) -> None:
        """`memory` has a row for each block. What counts is how the last thread of a turn finds it."""
        acting, turns, seen = spread(active, self.threads)[0], self._turns[number], self._seen[number]
        if (feed := self.feeds.get(number)) is not None:
            memory[:, : feed.shape[1]] = feed
        turn = int(turns[acting].min())
        if turn < len(seen) or (turn == len(seen) and self._room > 0):
            seen[turn : turn + 1] = [memory.flatten()]
            self._room -= memory.size // 8
        turns += acting

    def seen(self) -> dict[int, Array]:
        """By turn, and by thread or byte, for the turns that every thread had."""
        return {number: np.array(rows)[: self._turns[number].min()] for number, rows in self._seen.items() if rows}
