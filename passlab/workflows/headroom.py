"""The first value of a size at which something overflows."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from passlab.model.errors import PasslabError
from passlab.model.findings import CheckReport, Finding, Headroom
from passlab.model.questions import HeadroomStop
from passlab.report.wording.questions import headroom_stop_words

LARGEST = 1 << 34
_LARGEST_INT32 = (1 << 31) - 1


def headroom(check_at: Callable[[int], CheckReport], start: int, step: int = 1) -> CheckReport:
    """Doubles from `start` until an overflow shows, then bisects among multiples of `step`.

    It starts small because a huge size can hide a fault: an argument that does not fit 32 bits is passed as 64.
    The report is that of the first value which overflows, or of the last one tried.
    """
    size, edge = -(-start // step) * step, _LARGEST_INT32 // step * step
    search = _Search(check_at, size)
    while search.overflowing is None:
        if size < edge < 2 * size:  # Sums such as `n + BLOCK` wrap only here. A script may refuse so odd a size.
            search.try_size(edge)
            if search.overflowing:
                break
        size *= 2
        if size > LARGEST:
            return search.result(HeadroomStop(size, None))
        if cause := search.try_size(size):
            return search.result(HeadroomStop(size, cause))
    while (size := ((search.safe or 0) + search.overflowing) // 2 // step * step) > (search.safe or 0):
        if cause := search.try_size(size):
            return search.result(HeadroomStop(size, cause, bisecting=True))
    return search.result(None)


class _Search:
    def __init__(self, check_at: Callable[[int], CheckReport], first: int) -> None:
        self.check_at = check_at
        self.safe: int | None = None  # The largest size at which nothing was found.
        self.overflowing: int | None = None
        self.undecided_at: int | None = None  # The least size at which nothing was found, but not all was proved.
        self.other_findings_at: int | None = None
        self.other_findings: tuple[Finding, ...] = ()
        self.report = check_at(first)
        self._record(first, self.report)

    def try_size(self, size: int) -> str | None:
        """Gives why that size could not be checked, if so. One at which the script gives up early would look safe."""
        try:
            tried = self.check_at(size)
        except PasslabError as error:
            return str(error)
        if tried.partial and not self.report.partial and not _overflows(tried):
            return tried.undecided[0].reason
        self._record(size, tried)
        return None

    def _record(self, size: int, report: CheckReport) -> None:
        if _overflows(report):
            self.overflowing, self.report = size, report
            return
        self.safe = size
        if self.overflowing is None:
            self.report = report
        if report.findings and not self.other_findings:
            self.other_findings_at, self.other_findings = size, report.findings
        if self.undecided_at is None and any(each.rule != "misaligned" for each in report.undecided):
            self.undecided_at = size

    def result(self, stop: HeadroomStop | None) -> CheckReport:
        why, broke = (headroom_stop_words(stop), stop.cause is not None) if stop else (None, False)
        found = Headroom(self.safe, self.overflowing, why, broke, self.undecided_at, self.other_findings_at)
        by_place = {
            (each.rule, each.kernel, each.location, each.expression): each
            for each in (*self.report.findings, *self.other_findings)
        }
        return dataclasses.replace(self.report, findings=tuple(by_place.values()), headroom=found)


def _overflows(report: CheckReport) -> bool:
    return any(finding.rule == "int32-overflow" for finding in report.findings)
