"""Runs jobs in other processes, on this machine or on a Ray cluster.

A job is a function of a `Lab` and of arguments that pickle. Each process keeps one lab, with one core, from job to job.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import dataclasses
import itertools
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from passlab.ir.scan import MalformedIr
from passlab.model.errors import Cancelled, Error, InternalError, PasslabError, disk_full
from passlab.model.jobs import Limits
from passlab.model.transcript import Entry, Transcript
from passlab.model.version import __version__
from passlab.toolchain.lab import Lab

T = TypeVar("T")
U = TypeVar("U")
_labs: dict[Limits, Lab] = {}


def _close_labs() -> None:
    while _labs:
        _labs.popitem()[1].close()


atexit.register(_close_labs)


@dataclass(frozen=True)
class Performed(Generic[T]):
    outcome: T | Error
    entries: Sequence[Entry] = ()  # For the transcript, which is with the parent.


def perform(limits: Limits, version: str, verbose: bool, job: Callable[..., T], *arguments: Any) -> Performed[T]:
    if version != __version__:
        return Performed(PasslabError(f"a node has passlab {__version__}, and this machine {version}"))
    if limits not in _labs:
        _close_labs()
        _labs[limits] = Lab(limits)
    lab, entries = _labs[limits], list[Entry]()
    lab.transcript = entries.append if verbose else None
    try:
        outcome = job(lab, *arguments)
    except BaseException as error:
        _close_labs()
        if isinstance(error, Exception) and not isinstance(error, (OSError, Cancelled)):  # A process boundary.
            return Performed(error if isinstance(error, Error) else InternalError(traceback.format_exc()), entries)
        if full := disk_full(error):
            return Performed(full, entries)
        raise
    lab.forget()
    return Performed(outcome, entries)


def is_of_the_set_up(error: Exception) -> bool:
    """Any other is a fault of passlab's that one item of a job brought out, and need not end the job."""
    return isinstance(error, (Error, OSError, Cancelled)) and not isinstance(error, (InternalError, MalformedIr))


class Farm:
    width: int  # Jobs at a time.

    def __init__(self, limits: Limits, transcript: Transcript | None) -> None:
        self.limits = limits  # For the jobs that are submitted next.
        self.transcript = transcript

    def submit(self, job: Callable[..., T], *arguments: Any) -> Future[Performed[T]]:
        one_core = dataclasses.replace(self.limits, jobs=1)
        return self._perform(one_core, __version__, self.transcript is not None, job, *arguments)

    def result(self, future: Future[Performed[T]]) -> T:
        performed = self._wait(future)
        if self.transcript:
            for entry in performed.entries:
                self.transcript(entry)
        if isinstance(performed.outcome, Error):
            raise performed.outcome
        return performed.outcome

    def _perform(self, *arguments: Any) -> Future[Any]:
        """Has `perform` called with them, somewhere."""
        raise NotImplementedError

    def _wait(self, future: Future[T]) -> T:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def map(self, job: Callable[[Lab, U], T], items: Iterable[U]) -> Iterator[T]:
        """In order. Items are taken only as there is room for them."""
        waiting, begun = iter(items), collections.deque[Future[Performed[T]]]()
        while True:
            running = [future for future in begun if not future.done()]
            begun.extend(self.submit(job, item) for item in itertools.islice(waiting, self.width - len(running)))
            if not begun:
                return
            if begun[0].done():
                yield self.result(begun.popleft())
            else:
                wait([future for future in begun if not future.done()], 1, FIRST_COMPLETED)


class LocalFarm(Farm):
    def __init__(self, limits: Limits, transcript: Transcript | None) -> None:
        super().__init__(limits, transcript)
        self.width = limits.jobs
        self._pool = ProcessPoolExecutor(self.width, multiprocessing.get_context("spawn"), _follow_parent)

    def _perform(self, *arguments: Any) -> Future[Any]:
        with _survived():
            return self._pool.submit(perform, *arguments)

    def _wait(self, future: Future[T]) -> T:
        with _survived():
            return future.result()

    def close(self) -> None:
        for child in multiprocessing.active_children():
            child.terminate()
        self._pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _survived() -> Iterator[None]:
    try:
        yield
    except BrokenProcessPool:
        raise PasslabError("a worker process was killed, perhaps for lack of memory; try fewer --jobs") from None


def _follow_parent() -> None:
    """Ends with the parent, however that ends, and leaves no workers or scratch files."""

    def end(*signal_and_frame: object) -> None:
        _close_labs()
        os._exit(0)

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        end()

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *given: threading.Thread(target=end).start())
    threading.Thread(target=watch, daemon=True).start()
