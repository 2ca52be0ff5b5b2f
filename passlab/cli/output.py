"""Where a command's results go."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from passlab.model.files import claim, starts_with, write_file
from passlab.model.outcome import Status, Sweep
from passlab.report import json_report, terminal
from passlab.report.words import place, printable


def painter() -> terminal.Paint:
    wants_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return terminal.colour if wants_colour else terminal.plain


def claim_json(target: str | None) -> None:
    if target and target != "-":
        claim(Path(target), starts_with(json_report.MARKER))


def deliver(text: str, json: str, target: str | None) -> None:
    """With `--json -` standard output holds the JSON alone."""
    if target == "-":
        sys.stdout.write(json)
        return
    if target:
        write_file(Path(target), json)
    sys.stdout.write(text)


def deliver_sweep(sweep: Sweep, target: str | None) -> int:
    deliver(terminal.render(sweep, painter()), json_report.sweep_json(sweep), target)
    say_if_all_rejected(sweep)
    return sweep.exit_status


def say_if_all_rejected(sweep: Sweep) -> None:
    if sweep.results and all(result.status is Status.REJECTED for result in sweep.results):
        last = next((result for result in reversed(sweep.results) if result.cell.launch), sweep.results[-1])
        where = f" at {place(last.location)}" if last.location else ""
        cause = (last.message or "").splitlines()[0]
        print(printable(f"passlab: no cell compiled; Triton rejects it{where}: {cause}"), file=sys.stderr)
