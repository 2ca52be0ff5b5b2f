"""The findings of `passlab check` as text, JSON and SARIF."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any
from urllib.parse import quote

from passlab.model.findings import CheckReport, Finding, Headroom
from passlab.model.launch import Location
from passlab.model.version import __version__
from passlab.report.json_report import dumps, location_json
from passlab.report.wording.stops import frame_lines
from passlab.report.words import counted, listing, place, printable, short_path

SARIF_MARKER = '"name": "passlab"'
RULES = {
    "int32-overflow": "An integer operation wraps, and changes the address or mask of an access.",
    "out-of-bounds": "An access falls outside its tensor.",
    "misaligned": "A hint about alignment or values is false for this launch.",
    "stale-specialization": "A compiled kernel is called with arguments that it was not compiled for.",
    "autotune-key": "An autotune key does not name an argument of the launch.",
}
_MOST_UNDECIDED = 20


def _where(location: Location | None) -> str:
    return f"{place(location)}: " if location else ""


def _finding(finding: Finding) -> list[str]:
    witness = finding.witness
    lines = [f"{_where(finding.location)}{finding.rule} in {finding.kernel}", f"  {finding.message}"]
    if "program_id" in witness:
        parts = [f"program {tuple(witness['program_id'])} of grid {tuple(witness['grid'])}"]
        parts += [f"trip {each['trip']} of the loop at line {each['line']}" for each in witness["trips"]]
        if len(witness.get("operands", ())) > 1:
            parts.append(f"operands {listing(witness['operands'])}" + (" then or earlier" if witness["trips"] else ""))
        lines.append(f"  at {', '.join(parts)}" + (f"; config {witness['config']}" if witness["config"] else ""))
    if finding.rule == "int32-overflow":
        corrupted = (
            f"{each.kind} of {each.argument or 'memory'} (line {each.location and each.location.line})"
            for each in finding.accesses
        )
        lines.append(f"  corrupts the {listing(dict.fromkeys(corrupted))}")
    return [*lines, f"  fix: {finding.cure}"]


def headroom_words(found: Headroom) -> str:
    is_proved = found.undecided_at is None
    if found.first_overflow is None:
        sentences = [f"no overflow was found up to {found.last_safe}; {found.why_stopped}."]
    else:
        safe = f"; {found.last_safe} does not" if found.last_safe and is_proved else ""
        sentences = [f"{found.first_overflow} overflows{safe}."]
        sentences += [f"The search stopped {found.why_stopped}."] if found.why_stopped else []
    sentences += [] if is_proved else [f"Not all was proved at {found.undecided_at}, so that size may overflow too."]
    if found.other_findings_at is not None:
        sentences.append(f"Another rule is broken at {found.other_findings_at}.")
    return "Headroom: " + " ".join(sentences)


def _headroom_json(found: Headroom) -> dict[str, Any]:
    fields = {"last_safe": found.last_safe, "first_overflow": found.first_overflow, "why_stopped": found.why_stopped}
    optional = {"undecided_at": found.undecided_at, "other_findings_at": found.other_findings_at}
    return fields | {name: size for name, size in optional.items() if size is not None}


def text(report: CheckReport) -> str:
    blocks = [_finding(each) for each in report.findings]
    undecided = [
        f"{_where(each.location)}undecided{f' in {each.kernel}' if each.kernel else ''}: {each.reason}"
        for each in report.undecided
    ]
    undecided = list(dict.fromkeys(undecided))  # Expressions on one line may have one reason.
    more = len(undecided) - _MOST_UNDECIDED
    blocks.append(undecided[:_MOST_UNDECIDED] + ([f"and {more} more; --json lists all"] if more > 0 else []))
    blocks.append(["The script stopped here:", *frame_lines(report.frames)] if report.frames else [])
    counts, silenced = report.accesses, f" ({len(report.silenced)} more silenced)" if report.silenced else ""
    summary = [
        *([f"Not reached: {', '.join(report.not_reached)}."] if report.not_reached else []),
        *(f"Note: {note}." for note in report.notes),
        f"{counted(len(report.findings), 'finding')}{silenced} "
        f"in {counted(len(report.kernels), 'kernel')}. Of {counted(sum(counts.values()), 'access')}, "
        f"{counts['safe']} proved free of overflow at these sizes, {counts['overflows']} overflow, "
        f"{counts['undecided']} undecided.",
        *([headroom_words(report.headroom)] if report.headroom else []),
    ]
    return printable("\n\n".join("\n".join(block) for block in [*blocks, summary] if block)) + "\n"


def _record(record: Any) -> dict[str, Any]:
    fields = dict(vars(record), location=location_json(record.location))
    return {**fields, "accesses": [_record(each) for each in record.accesses]} if "accesses" in fields else fields


def as_json(report: CheckReport) -> str:
    return dumps(
        {
            "findings": [_record(each) for each in report.findings],
            "undecided": [{**_record(each), "message": each.reason} for each in report.undecided],
            "silenced": [_record(each) for each in report.silenced],
            "accesses": report.accesses,
            "kernels": report.kernels,
            "not_reached": report.not_reached,
            "headroom": report.headroom and _headroom_json(report.headroom),
            "partial": report.partial,
            "notes": report.notes,
        }
    )


def _physical(location: Location | None) -> list[dict[str, Any]]:
    if location is None:
        return []
    path = short_path(location.file)
    uri = Path(path).as_uri() if os.path.isabs(path) else quote(path)
    return [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": location.line}}}]


def sarif(report: CheckReport) -> str:
    """Silenced findings are left out: GitHub ignores `suppressions`, and would open an alert for each."""

    def result(finding: Finding) -> dict[str, Any]:
        message = f"{finding.message}. Fix: {finding.cure}.".replace("[", "\\[").replace("]", "\\]")
        return {
            "ruleId": finding.rule,
            "level": "error",
            "message": {"text": message},
            "locations": _physical(finding.location),
            "properties": {"kernel": finding.kernel, "witness": finding.witness},
        }

    rules = [{"id": name, "shortDescription": {"text": purpose}} for name, purpose in RULES.items()]
    open_questions = [
        {"level": "note", "message": {"text": f"undecided: {each.reason}"}, "locations": _physical(each.location)}
        for each in report.undecided
    ]
    run = {
        "tool": {"driver": {"name": "passlab", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": not report.partial, "toolExecutionNotifications": open_questions}],
        "results": [result(each) for each in report.findings],
    }
    return (
        json.dumps(
            {"version": "2.1.0", "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "runs": [run]}, indent=2
        )
        + "\n"
    )
