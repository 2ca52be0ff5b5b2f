"""What the runs behind a report show of a bug's past. A release passes only if every run on it clears the failure."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from passlab.model.cell import Release
from passlab.model.outcome import Result
from passlab.model.reduction import Evidence
from passlab.model.status import Status
from passlab.report.meaning import releases_of
from passlab.report.words import follows


class Fate(Enum):
    FAILS = auto()
    FAILS_OTHERWISE = auto()
    PASSES = auto()
    UNDECIDED = auto()  # It compiled, but was not checked as far as the failure was.
    TOO_LARGE = auto()
    REJECTED = auto()
    NOT_RUN = auto()


def fate_of(result: Result | None, failure: Result) -> Fate:
    if result is None or result.cell.launch is None:
        return Fate.NOT_RUN
    if result.signature == failure.signature:
        return Fate.FAILS
    if result.status is Status.OK:
        return Fate.PASSES if result.clears(failure) else Fate.UNDECIDED
    if result.status.is_bug:
        return Fate.FAILS_OTHERWISE
    return Fate.TOO_LARGE if result.status is Status.OUT_OF_RESOURCES else Fate.REJECTED


@dataclass(frozen=True)
class Fixed:
    release: Release  # It passes, and so does every later one that was tried.
    exactly: bool  # The release just before it fails. Otherwise the fix may be older.


@dataclass(frozen=True)
class History:
    came_back: bool  # The failure showed again on its own release. If not, a run that passes shows nothing.
    failing: tuple[Release, ...]
    failing_otherwise: tuple[Release, ...]
    earlier_was_tried: bool  # Than any that fails in this way.
    last_good: Release | None  # The newest of those that passes.
    fixed: Fixed | None


def history(evidence: Evidence) -> History:
    failure, reduced = evidence.reduction.original, evidence.releases
    if evidence.originals and not evidence.reduction.script:  # IR from deep in one release, which others may not read.
        reduced = tuple(each for each in reduced if each.status is not Status.REJECTED)
    results = (*reduced, *evidence.originals)
    fates = {
        release: {fate_of(each, failure) for each in results if each.cell.release == release}
        for release in releases_of(results)
    }
    failing = tuple(release for release in fates if Fate.FAILS in fates[release])
    otherwise = tuple(release for release in fates if Fate.FAILS_OTHERWISE in fates[release] and release not in failing)
    if failure.cell.release not in failing:
        return History(False, failing, otherwise, earlier_was_tried=False, last_good=None, fixed=None)
    # A build may be older or newer than the release whose number it has.
    wheels = [release for release in fates if not release.python]
    earlier = [release for release in wheels if all(release.order[1] < each.order[1] for each in failing)]
    last_good = next((release for release in reversed(earlier) if fates[release] == {Fate.PASSES}), None)
    fixed = None if failure.cell.release.python else _fixed({release: fates[release] for release in wheels})
    return History(True, failing, otherwise, bool(earlier), last_good, fixed)


def _fixed(fates: dict[Release, set[Fate]]) -> Fixed | None:
    """The releases are in order, and one of them fails."""
    releases = list(fates)
    last_bad = max(at for at, release in enumerate(releases) if fates[release] != {Fate.PASSES})
    if last_bad == len(releases) - 1:
        return None
    before, first_good = releases[last_bad : last_bad + 2]
    fails_before = bool(fates[before] & {Fate.FAILS, Fate.FAILS_OTHERWISE})
    return Fixed(first_good, exactly=fails_before and follows(before, first_good))
