"""Exit statuses for `git bisect run`: does this build fail as an earlier run did?"""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from passlab.model.errors import PasslabError
from passlab.model.files import read_text
from passlab.model.outcome import Result, Status, Sweep, signature

GOOD, BAD, SKIP, ABORT = 0, 1, 125, 130


@dataclass(frozen=True)
class KnownFailure:
    cell: tuple[object, ...]
    signature: tuple[Status, str | None, str]


def read_failures(path: Path) -> list[KnownFailure]:
    """From what `passlab repro --json` wrote for a bad build."""
    try:
        failures = [
            KnownFailure(
                (row["kernel"], row["arch"], row["num_warps"]),
                signature(Status(row["status"]), row["pass"], row["message"]),
            )
            for row in json.loads(read_text(path))["results"]
            if Status(row["status"]).is_fault
        ]
    except (ValueError, KeyError, TypeError):
        raise PasslabError(f"{path} is not the JSON of `passlab repro`") from None
    if not failures:
        raise PasslabError(f"{path} holds no failure to look for")
    return failures


def exit_status(sweep: Sweep, known: list[KnownFailure]) -> int:
    """Good means that the cells which failed now pass. Any other failure may hide the one looked for."""
    if sweep.interrupted:
        return ABORT
    if any(result.signature == each.signature for result in sweep.results for each in known):
        return BAD
    for each in known:
        same_cell = [result for result in sweep.results if _cell(result) == each.cell]
        if not same_cell or not all(_cleared(result, each) for result in same_cell):
            return SKIP
    return GOOD


def _cell(result: Result) -> tuple[object, ...]:
    return result.cell.kernel, str(result.cell.arch), result.cell.num_warps


def _cleared(result: Result, failure: KnownFailure) -> bool:
    needs = {Status.WRONG_RESULT: result.verified, Status.GPU_FAULT: result.ran}
    return result.status is Status.OK and bool(needs.get(failure.signature[0], True))
