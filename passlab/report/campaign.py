"""What a fuzzing campaign has found, as text and as JSON."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from passlab.model.campaign import LOST, UNDECIDED, VERIFIED, FoundBug, Hit, Summary
from passlab.model.notes import NeverConfirmed
from passlab.model.seed import MUTANT, Seed
from passlab.model.status import Status
from passlab.model.target import is_confirmed, is_emulated
from passlab.report.json_report import dumps
from passlab.report.wording.notes import note_words
from passlab.report.words import counted, first_line, listing, printable

_MESSAGE_WIDTH = 160
_FATES = {
    VERIFIED: "right",
    UNDECIDED: "compiled, not judged",
    LOST: "lost to a fault of passlab's own",
    Status.REJECTED.value: "refused by Triton",
    Status.OUT_OF_RESOURCES.value: "too large for the GPU",
    Status.COMPILER_FAILURE.value: "failed to compile",
    Status.TIMEOUT.value: "timed out",
    Status.WRONG_RESULT.value: "wrong",
    Status.GPU_FAULT.value: "faulted on the GPU",
}


def clock(seconds: float) -> str:
    return f"{int(seconds) // 60}:{int(seconds) % 60:02}"


def progress_line(seconds: float, fates: Mapping[str, int], combinations: int, signatures: int) -> str:
    programs = sum(fates.values())
    rate = programs / max(seconds, 1)
    return f"{clock(seconds)}  {programs} programs ({rate:.1f}/s), {combinations} combinations, {signatures} signatures"


def found_script(hit: Hit, script: str) -> str:
    return f"# {replay_command(hit.seed, hit.release.version)}\n{script}"


def replay_command(seed: Seed, release: str, campaign: Path | None = None) -> str:
    folder = ["-o", str(campaign or "CAMPAIGN")] if seed.family == MUTANT else []
    return shlex.join(["passlab", "fuzz", "--replay", str(seed), "--triton", release, *folder])


def failure_heading(status: Status, guilty: str | None, message: str | None) -> str:
    message = first_line(message)
    message = message if len(message) <= _MESSAGE_WIDTH else message[:_MESSAGE_WIDTH] + " ..."
    return f"{status.value}{f' in {guilty}' if guilty else ''}: {message}"


def _heading(bug: FoundBug) -> str:
    return failure_heading(bug.triaged.status, bug.triaged.guilty, bug.triaged.message)


def _lines(bug: FoundBug, folder: str) -> list[str]:
    found = bug.triaged
    facts = [counted(found.statements or 0, "statement"), f"first seen at {clock(bug.first_seconds)}"]
    if found.fails_on:
        facts.append(f"fails on {listing(found.fails_on)}")
    like = [f"  like the known {listing(found.known)}"] if found.known else []
    return ["", os.path.join(folder, found.folder or ""), f"  {_heading(bug)}", f"  {'; '.join(facts)}", *like]


def _lost_lines(summary: Summary) -> list[str]:
    """One program for each error."""
    examples = {each.traceback.strip().splitlines()[-1][:_MESSAGE_WIDTH]: each for each in reversed(summary.lost)}
    lines = [f"  {error} (--replay {shlex.quote(str(each.seed))})" for error, each in examples.items()]
    return ["", "Faults of passlab's own, whose tracebacks are in the JSON and the journal:", *lines] if lines else []


def _unjudged(summary: Summary) -> str:
    beyond = [arch for arch in summary.plan.archs if not is_emulated(arch)]
    return f"the assembler and, for {listing(beyond)}, the lowering were" if beyond else "ptxas was"


def text(summary: Summary) -> str:
    programs, count = sum(summary.fates.values()), len(summary.bugs)
    fates = ", ".join(f"{number} {_FATES.get(fate, fate)}" for fate, number in summary.fates.items())
    ran = f"{summary.ran} ran on a GPU." if summary.ran else f"None ran on a GPU, so {_unjudged(summary)} not judged."
    if not summary.ran and (unconfirmed := tuple(arch for arch in summary.plan.archs if not is_confirmed(arch))):
        ran += f" Note: {note_words(NeverConfirmed(unconfirmed))}."
    releases = listing(map(str, summary.plan.releases))
    lines = [
        f"{programs} programs in {clock(summary.seconds)} on Triton {releases}: {fates}.",
        ran,
        *(line for bug in summary.bugs for line in _lines(bug, summary.folder)),
    ]
    for title, bugs in (
        ("Not triaged yet", summary.waiting),
        ("Did not fail again, so not reported", summary.dismissed),
    ):
        if bugs:
            lines += ["", f"{title}:"]
        lines += [f"  {_heading(bug)} (--replay {shlex.quote(str(bug.triaged.seed))})" for bug in bugs]
    lines += _lost_lines(summary)
    lines += ["", f"{counted(count, 'distinct bug')} reported."]
    if summary.bundled:
        lines.append(f"The bundle holds {summary.bundled} programs, for `passlab run`.")
    if summary.interrupted:
        lines.append("Interrupted; the same command resumes the campaign.")
    elif summary.waiting:
        lines.append("The same command without --no-triage writes the reports.")
    return printable("\n".join(lines)) + "\n"


def _bug_json(bug: FoundBug) -> dict[str, Any]:
    found = bug.triaged
    return {
        "folder": found.folder,
        "seed": str(found.seed),
        "triton": found.release.version,
        "arch": str(found.seed.arch),
        "status": found.status.value,
        "pass": found.guilty,
        "message": found.message,
        "fails_on": list(found.fails_on),
        "known": list(found.known),
        "statements": found.statements,
        "hits": bug.hits,
        "first_seconds": bug.first_seconds,
    }


def as_json(summary: Summary) -> str:
    lists = {"bugs": summary.bugs, "not_triaged": summary.waiting, "dismissed": summary.dismissed}
    return dumps(
        {
            "programs": sum(summary.fates.values()),
            "seconds": summary.seconds,
            "fates": summary.fates,
            "ran": summary.ran,
            "interrupted": summary.interrupted,
            "combinations": summary.combinations,
            **{name: list(map(_bug_json, bugs)) for name, bugs in lists.items()},
            "internal_errors": [
                {"seed": str(each.seed), "triton": each.release.version, "traceback": each.traceback}
                for each in summary.lost
            ],
        }
    )
