"""Exit statuses for `git bisect run`: does this build fail as an earlier run did?"""

from __future__ import annotations

import contextlib
import json
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from passlab.model.errors import Error, InternalError, PasslabError, disk_full
from passlab.model.files import read_text
from passlab.model.outcome import RecordedFailure, Result, Sweep
from passlab.model.status import Status
from passlab.report.json_report import read_failure

GOOD, BAD, SKIP, ABORT = 0, 1, 125, 130


@dataclass(frozen=True)
class KnownFailure:
    cell: tuple[object, ...]
    failure: RecordedFailure


class BisectionError(Error):
    """Another error, with a status of git's in place of the usual 2, which would mean a bad commit."""

    def __init__(self, message: str, exit_status: int) -> None:
        super().__init__(message)
        self.exit_status = exit_status


@contextlib.contextmanager
def errors_mean(status: int) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        raise BisectionError("interrupted", ABORT) from None
    except (Error, OSError) as error:
        is_full = disk_full(error) or disk_full(error.__cause__)  # It would be so for every other commit too.
        raise BisectionError(str(error), ABORT if is_full else status) from None
    except Exception:  # The last boundary before git.
        raise BisectionError(str(InternalError(traceback.format_exc())), status) from None


def read_failures(path: Path) -> list[KnownFailure]:
    """From what `passlab repro --json` wrote for a bad build."""
    try:
        rows = [row for row in json.loads(read_text(path))["results"] if Status(row["status"]).is_fault]
        failures = [KnownFailure((row["kernel"], row["arch"], row["num_warps"]), read_failure(row)) for row in rows]
    except (ValueError, KeyError, TypeError):
        raise PasslabError(f"{path} is not the JSON of `passlab repro`") from None
    if not failures:
        raise PasslabError(f"{path} holds no failure to look for")
    return failures


def exit_status(sweep: Sweep, known: list[KnownFailure]) -> int:
    """Good means that the cells which failed now pass. Any other failure may hide the one looked for."""
    if sweep.interrupted:
        return ABORT
    if any(result.signature == each.failure.signature for result in sweep.results for each in known):
        return BAD
    for each in known:
        same_cell = [result for result in sweep.results if _cell(result) == each.cell]
        if not same_cell or not all(result.clears(each.failure) for result in same_cell):
            return SKIP
    return GOOD


def _cell(result: Result) -> tuple[object, ...]:
    return result.cell.kernel, str(result.cell.arch), result.cell.num_warps
