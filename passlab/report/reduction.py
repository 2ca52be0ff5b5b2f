"""What `passlab reduce` and `passlab report` say of each bug."""

from __future__ import annotations

import shlex
from pathlib import Path

from passlab.model.reduction import Evidence, ShrunkBug
from passlab.report import issue
from passlab.report.history import history
from passlab.report.wording.notes import note_words
from passlab.report.wording.problems import message_of
from passlab.report.words import counted, short_path


def bug_lines(bug: ShrunkBug) -> list[str]:
    reduction, failure = bug.reduction, bug.reduction.original
    where = f" in {culprit}" if (culprit := failure.guilty or failure.step) else ""
    lines = [f"{failure.cell.kernel} on {failure.cell}: {failure.status.value}{where}", f"  {message_of(failure)}"]
    for name, counts, unit in (("repro.py", reduction.statements, "statements"), ("repro.mlir", reduction.ops, "ops")):
        if counts:
            before, after = counts
            lines.append(f"  {bug.folder / name}: {after} {unit}, from {before}")
    if not reduction.minimal:
        lines.append(f"  {counted(reduction.tried, 'candidate')} tried; it may shrink further, with more --minutes")
    elif reduction.tried:
        lines.append(f"  {counted(reduction.tried, 'candidate')} tried; no single edit makes it smaller")
    lines += [f"  {note_words(note)}" for note in reduction.notes]
    if bug.evidence:
        lines += _report_lines(bug.evidence, bug.folder / "issue.md")
    if bug.lit_case:
        lines.append(f"  added {short_path(str(bug.lit_case))}")
    return lines


def _report_lines(evidence: Evidence, path: Path) -> list[str]:
    if fixed := history(evidence).fixed:
        return [f"  {path}: {issue.fixed_words(fixed)}: upgrade"]
    command = ["gh", "issue", "create", "--repo", "triton-lang/triton", "--title", issue.title(evidence)]
    return [
        f"  {path}: read it, search upstream for duplicates, then:",
        f"    {shlex.join([*command, '--body-file', str(path)])}",
    ]
