"""The partitions of a warp-specialised kernel take turns: each runs until it must wait for a barrier.

That is one of the orders that a GPU may take. Each partition has a thread, to hold its place within its loops.
"""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from passlab.model.doubts import Unmodelled
from passlab.reference.numbers import Undecidable


class _Abandoned(BaseException):
    """Another partition has failed."""


@dataclass(eq=False)
class _Partition:
    threads: int
    turn: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(0))
    can_go_on: Callable[[], bool] = lambda: True
    has_ended: bool = False


class Partitions:
    def __init__(self) -> None:
        self._running: _Partition | None = None
        self._back, self._failure = threading.Semaphore(0), list[BaseException]()

    @property
    def threads(self) -> int | None:
        """Of the partition whose turn it is."""
        return self._running.threads if self._running else None

    def run(self, bodies: Sequence[tuple[Callable[[], None], int]]) -> None:
        """Each comes with its number of threads."""
        waiting = [self._start(body, threads) for body, threads in bodies]
        try:
            while waiting and not self._failure:
                if not (ready := next((each for each in waiting if each.can_go_on()), None)):
                    raise Undecidable(Unmodelled.PARTITIONS_WAIT)
                self._give_a_turn(ready)
                waiting = [each for each in waiting if not each.has_ended]
        finally:
            self._failure.append(_Abandoned())
            for each in waiting:
                self._give_a_turn(each)
            failure, self._failure, self._running = self._failure[0], [], None
        if not isinstance(failure, _Abandoned):
            raise failure

    def wait_until(self, condition: Callable[[], bool]) -> None:
        if condition():
            return
        if (partition := self._running) is None:
            raise Undecidable(Unmodelled.WAITS_FOR_EVER)
        partition.can_go_on = condition
        self._back.release()
        self._await_a_turn(partition)

    def _give_a_turn(self, partition: _Partition) -> None:
        self._running = partition
        partition.turn.release()
        self._back.acquire()

    def _await_a_turn(self, partition: _Partition) -> None:
        partition.turn.acquire()
        if self._failure:
            raise _Abandoned

    def _start(self, body: Callable[[], None], threads: int) -> _Partition:
        partition = _Partition(threads)

        def live() -> None:
            try:
                self._await_a_turn(partition)
                body()
            except BaseException as error:  # It is raised again in the thread that called `run`.
                self._failure.append(error)
            partition.has_ended = True
            self._back.release()

        threading.Thread(target=contextvars.copy_context().run, args=(live,), daemon=True).start()
        return partition
