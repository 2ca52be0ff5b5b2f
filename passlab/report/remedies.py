"""Workarounds, for the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from passlab.model.capture import Gap
from passlab.model.notes import CheckOutcome, ChecksOnReference, Note, PartialCapture
from passlab.model.outcome import Sweep
from passlab.model.problems import KnownMiscompile
from passlab.model.remedy import Remedy, SetOption
from passlab.model.status import Depth, Status
from passlab.report.explanation import explain
from passlab.report.meaning import judging_was_tried
from passlab.report.wording.changes import advice_for
from passlab.report.wording.notes import note_lines
from passlab.report.wording.problems import message_of
from passlab.report.words import counted, first_line, listing, printable

_MARKS: dict[Depth | None, str] = {
    Depth.TTGIR: " (verified as far as the TTGIR)",
    Depth.PTX: " (verified)",
    Depth.BINARY: " (verified)",
}


def render(sweep: Sweep, remedies: Sequence[Remedy]) -> str:
    blocks = [_remedy(each) for each in remedies]
    compiled = sum(result.status is Status.OK for result in sweep.results)
    if not remedies and sweep.check_fails:
        blocks.append(["No cell shows a fault of the compiler's, so no workaround was tried."])
    elif not remedies:
        hint = "" if any(map(judging_was_tried, sweep.results)) else " Results were not judged; --verify does that."
        blocks.append([f"Nothing to fix: {counted(compiled, 'cell')} compiled, of {len(sweep.results)}.{hint}"])
    elif any(workaround.verified is None for each in remedies for workaround in each.workarounds):
        blocks.append(["Workarounds that are not marked as verified were compiled and not run, and none was timed."])
    if any(workaround.checked_through is Depth.PTX for each in remedies for workaround in each.workarounds):
        blocks.append(["Nothing ran on a GPU: verified means right on the emulator, which does not check ptxas."])
    blocks.append(note_lines(note for note in sweep.notes if _bears_on_the_answer(note)))
    return printable("\n\n".join("\n".join(block) for block in blocks if block)) + "\n"


def _bears_on_the_answer(note: Note) -> bool:
    if isinstance(note, ChecksOnReference):
        return note.outcome not in (CheckOutcome.PASS, CheckOutcome.PASS_WITH_FIRST_CONFIGS)
    return isinstance(note, PartialCapture | Gap)


def _remedy(remedy: Remedy) -> list[str]:
    first = remedy.failures[0]
    archs = listing(dict.fromkeys(each.cell.arch for each in remedy.failures))
    what = first.status.value + (f" in {first.guilty}" if first.guilty else "")
    lines = [f"{first.cell.kernel} on {first.cell.release}, {archs}: {what}", f"  {first_line(message_of(first))}"]
    if (why := explain(first)) and not isinstance(first.message, KnownMiscompile):  # That message is the explanation.
        lines.append(f"  why: {why}")
    constants = first.cell.launch.constants if first.cell.launch else {}
    for number, workaround in enumerate(remedy.workarounds, 1):
        advice, mark = advice_for(workaround.change), _MARKS.get(workaround.checked_through, "")
        lines += [f"  {number}. {advice.description}{mark}", f"       {advice.line}"]
        if isinstance(change := workaround.change, SetOption) and change.name in constants:
            lines.append(
                f"       The kernel takes {change.name} as an argument too: check that its results stay the same."
            )
    if first.status.is_bug and not first.is_compiler_bug:
        lines.append("  The kernel or its launch is at fault, and not the compiler, so no workaround was tried.")
    elif not any(each.same_release for each in remedy.workarounds):
        where = f" on {first.cell.release}" if remedy.workarounds else ", on this release or another"
        tried = f"; {counted(len(remedy.did_not_help), 'change')} did not help" if remedy.did_not_help else ""
        lines.append(f"  No workaround was found{where}{tried}.")
        if first.is_compiler_bug:
            lines.append("  `passlab reduce` may show which part of the kernel is the trigger.")
    return lines
