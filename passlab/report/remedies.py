"""Ways round failures, for the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from passlab.model.outcome import Status, Sweep
from passlab.model.remedy import Remedy
from passlab.report.explanation import explain
from passlab.report.words import counted, listing, printable


def render(sweep: Sweep, remedies: Sequence[Remedy]) -> str:
    blocks = [_remedy(each) for each in remedies]
    compiled = sum(result.status is Status.OK for result in sweep.results)
    if not remedies:
        unjudged = all(result.verified is None and "not run" in (result.reason or "") for result in sweep.results)
        hint = " Results were not judged; --verify does that." * unjudged
        blocks.append([f"Nothing to fix: {counted(compiled, 'cell')} compiled, of {len(sweep.results)}.{hint}"])
    elif any(way.verified is None for each in remedies for way in each.ways):
        blocks.append(["Ways that are not marked as verified were compiled and not run, and none was timed."])
    blocks.append([f"Note: {note}." for note in sweep.notes if "partial" in note])
    return printable("\n\n".join("\n".join(block) for block in blocks if block)) + "\n"


def _remedy(remedy: Remedy) -> list[str]:
    first = remedy.failures[0]
    archs = listing(dict.fromkeys(str(each.cell.arch) for each in remedy.failures))
    what = first.status.value + (f" in {first.guilty}" if first.guilty else "")
    lines = [
        f"{first.cell.kernel} on {first.cell.release}, {archs}: {what}",
        f"  {(first.message or '').splitlines()[0]}",
    ]
    if (why := explain(first)) and why not in lines[1]:
        lines.append(f"  why: {why}")
    for number, way in enumerate(remedy.ways, 1):
        lines += [f"  {number}. {way.description}{' (verified)' * bool(way.verified)}", f"       {way.line}"]
    if not any(way.same_release for way in remedy.ways):
        where = f" on {first.cell.release}" if remedy.ways else ", on this release or another"
        lines.append(f"  No way round was found{where}; {counted(len(remedy.failed), 'change')} did not help.")
        lines.append("  The kernel itself must change: `passlab reduce` shows which part of it is the trigger.")
    return lines
