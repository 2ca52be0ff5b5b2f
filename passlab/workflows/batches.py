"""Keeps a farm busy with the numbered batches of a search, until the time or the count is used up."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

from passlab.toolchain.farm import Farm, Performed

T = TypeVar("T")


def run_batches(
    farm: Farm,
    numbers: Iterator[int],
    submit: Callable[[int], Future[Performed[T]]],
    may_start: Callable[[int], bool],
    earlier_seconds: float,
    most_seconds: float,
) -> Iterator[tuple[Iterator[T], float]]:
    """About once a second it gives what has ended since, and the seconds of the search with its earlier runs."""
    started, number = time.monotonic() - earlier_seconds, next(numbers)
    running: set[Future[Performed[T]]] = set()
    while True:
        while len(running) < farm.width and may_start(number) and time.monotonic() - started < most_seconds:
            running.add(submit(number))
            number = next(numbers)
        if not running:
            return
        done, running = wait(running, 1, FIRST_COMPLETED)
        yield map(farm.result, done), time.monotonic() - started
