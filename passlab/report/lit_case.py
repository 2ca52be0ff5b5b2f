"""Reduced IR as a lit test."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from passlab.ir.text import read_header
from passlab.model.cases import minor_ranges
from passlab.model.cell import version_tuple
from passlab.model.outcome import Result
from passlab.model.reduction import Reduction
from passlab.model.status import Status
from passlab.report.words import first_line, last_stage_of


def replay_flags(reduction: Reduction, seconds: float) -> list[str]:
    """What follows the file's name: pass flags for triton-opt, or the cell for `passlab emit`."""
    if reduction.passes:
        return list(reduction.passes)
    limit = ["--timeout", f"{seconds:g}"] if reduction.failure.status is Status.TIMEOUT else []
    return ["--stage", last_stage_of(reduction.failure.cell.arch), *_cell_flags(reduction), *limit]


def emulation_flags(reduction: Reduction) -> list[str]:
    """For `passlab repro`, which takes any pass flags from the case's first RUN line."""
    return ["--emulate", *_cell_flags(reduction)]


def _cell_flags(reduction: Reduction) -> list[str]:
    cell = reduction.failure.cell
    return ["--arch", str(cell.arch), "--warps", str(cell.num_warps), "--stages", str(cell.num_stages)]


def _run_lines(reduction: Reduction, seconds: float) -> list[str]:
    compiling = (
        f"{'triton-opt' if reduction.passes else 'passlab emit'} %s {shlex.join(replay_flags(reduction, seconds))}"
    )
    if not reduction.emulated:
        return [f"{compiling} | FileCheck %s"]
    judging = f"passlab repro %s {shlex.join(emulation_flags(reduction))} --strict --json - | FileCheck %s"
    return [f"{compiling} > %t", judging] if reduction.passes else [judging]


def lit_case(reduction: Reduction, seconds: float, scan: Sequence[Result] = (), newest: str = "9999.0") -> str:
    """`scan` is the IR's fate on other releases. Those that cannot read it are marked as unsupported."""
    assert reduction.ir
    lines = [f"RUN: {each}" for each in _run_lines(reduction, seconds)]
    readers = [result for result in scan if result.status is not Status.REJECTED]
    if len(readers) < len(scan):
        lines.append("REQUIRES: " + " || ".join(_feature(result, newest) for result in readers))
    forms: dict[tuple[str, str], list[str]] = {}
    for result in scan or [reduction.emulated or reduction.failure]:
        if result.status.is_bug and (reduction.emulated or not result.status.shows_in_running):
            forms.setdefault((result.guilty or result.status.value, _excerpt(result)), []).append(
                result.cell.release.version
            )
    for (guilty, text), versions in forms.items():
        lines += [f"BUG: {span} {guilty}: {text}" for span in minor_ranges(versions, newest)]
    lines += ["", 'CHECK: "verified": true' if reduction.emulated else f"CHECK: {read_header(reduction.ir).kernel}"]
    return "".join(f"// {line}".rstrip() + "\n" for line in lines) + "\n" + reduction.ir.strip() + "\n"


def _feature(result: Result, newest: str) -> str:
    minor = version_tuple(result.cell.release.version)[:2]
    return f"{'since' if minor >= version_tuple(newest)[:2] else 'triton'}-{minor[0]}.{minor[1]}"


def _excerpt(result: Result) -> str:
    """The start of the compiler's words, up to any type or value that a change to the case would alter.

    Where it said nothing, the kind of symptom stands for them, which outlasts any change to passlab's own words.
    """
    symptom = result.symptom
    assert symptom
    if result.status.shows_in_running:
        return symptom.kind
    return re.split(r"'?tensor<|%", first_line(symptom.quote))[0][:120].strip() or symptom.kind
