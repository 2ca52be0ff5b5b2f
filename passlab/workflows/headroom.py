"""The first value of a size at which something overflows."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from passlab.model.errors import PasslabError
from passlab.model.findings import CheckReport, Headroom
from passlab.model.questions import HeadroomStop
from passlab.report.wording.questions import headroom_stop_words

LARGEST = 1 << 34


def headroom(check_at: Callable[[int], CheckReport], start: int, step: int = 1) -> CheckReport:
    """Doubles from `start` until an overflow shows, then bisects among multiples of `step`.

    It starts small because a huge size can hide a fault: an argument that does not fit 32 bits is passed as 64.
    The report is that of the first value which overflows, or of the last one tried.
    """
    safe: int | None = None
    value = -(-start // step) * step
    report = check_at(value)
    while not _overflows(report):
        safe, value = value, 2 * value
        if value > LARGEST:
            return _stopped(report, safe, None, HeadroomStop(value, None))
        try:
            report = _as_complete(check_at(value), report)
        except PasslabError as error:
            return _stopped(report, safe, None, HeadroomStop(value, str(error)))
    low = safe or 0
    while (middle := (low + value) // 2 // step * step) > low:
        try:
            tried = _as_complete(check_at(middle), report)
        except PasslabError as error:
            return _stopped(report, safe, value, HeadroomStop(middle, str(error), bisecting=True))
        if _overflows(tried):
            value, report = middle, tried
        else:
            low = safe = middle
    return dataclasses.replace(report, headroom=Headroom(safe, value))


def _stopped(report: CheckReport, safe: int | None, overflowing: int | None, stop: HeadroomStop) -> CheckReport:
    return dataclasses.replace(report, headroom=Headroom(safe, overflowing, headroom_stop_words(stop)))


def _overflows(report: CheckReport) -> bool:
    return any(finding.rule == "int32-overflow" for finding in report.findings)


def _as_complete(report: CheckReport, earlier: CheckReport) -> CheckReport:
    """A size at which the script gives up early would look safe."""
    if report.partial and not earlier.partial and not _overflows(report):
        raise PasslabError(report.undecided[0].reason)
    return report
