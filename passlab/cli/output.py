"""Where a command's results go."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from passlab.model.cases import FAILURES_VARIABLE, SeenFailure
from passlab.model.codec import encode
from passlab.model.files import write_file
from passlab.model.notes import Note
from passlab.model.outcome import Result, Sweep
from passlab.model.problems import Refusal
from passlab.model.status import Status
from passlab.report import json_report, terminal
from passlab.report.matrix import Paint
from passlab.report.terminal import AskedFor
from passlab.report.wording.notes import note_lines
from passlab.report.wording.problems import message_of
from passlab.report.words import first_line, place, printable


def painter() -> Paint:
    wants_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return terminal.colour if wants_colour else terminal.plain


def json_path(target: str | None) -> Path | None:
    return Path(target) if target and target != "-" else None


def claim_json(target: str | None) -> None:
    if path := json_path(target):
        json_report.claim_json(path)


def tell_lit(failures: Iterable[SeenFailure], environment: Mapping[str, str] = os.environ) -> None:
    if path := environment.get(FAILURES_VARIABLE):
        with open(path, "a", encoding="utf-8") as file:
            file.writelines(json.dumps(encode(each)) + "\n" for each in failures)


def failures_in(results: Iterable[Result]) -> Iterator[SeenFailure]:
    for result in (each for each in results if each.status is not Status.OK):
        step = result.step.name if result.step else None
        symptom = result.symptom.kind if result.symptom else None
        names = filter(None, (result.status.value, result.guilty, step, symptom))
        in_compiling = result.status in (Status.COMPILER_FAILURE, Status.TIMEOUT, Status.REJECTED)
        yield SeenFailure(tuple(names), message_of(result) or "", in_compiling)


def deliver(text: str, json_text: str, target: str | None) -> None:
    """With `--json -` standard output holds the JSON alone."""
    if path := json_path(target):
        write_file(path, json_text)
    print(json_text if target == "-" else text, end="", flush=True)


def deliver_sweep(sweep: Sweep, target: str | None, asked: AskedFor = AskedFor()) -> int:
    deliver(terminal.render(sweep, painter(), asked), json_report.sweep_json(sweep), target)
    say_if_all_rejected(sweep)
    tell_lit(failures_in(sweep.results))
    return sweep.exit_status


def say_notes(notes: Iterable[Note]) -> None:
    """For a command whose standard output has no place for them."""
    for line in note_lines(notes):
        print(printable(line), file=sys.stderr)


def say_if_all_rejected(sweep: Sweep) -> None:
    if sweep.results and all(result.status is Status.REJECTED for result in sweep.results):
        last = next((result for result in reversed(sweep.results) if result.cell.launch), sweep.results[-1])
        where = f" at {place(last.location)}" if last.location else ""
        cause = first_line(message_of(last))
        if last.step and last.step.stage == "parse":
            cause += "; join any wrapped lines, or try --triton all for the release that wrote this IR"
        lead = (
            "a GPU refuses every cell" if isinstance(last.message, Refusal) else "no cell compiled; Triton rejects it"
        )
        print(printable(f"passlab: {lead}{where}: {cause}"), file=sys.stderr)
