"""How a script ended early."""

from __future__ import annotations

from collections.abc import Sequence

from passlab.model.capture import Frame, Stop
from passlab.report.autotune import key_finding
from passlab.report.words import first_line, place


def exception_words(stop: Stop) -> str:
    if stop.timed_out_after is not None:
        return (
            f"a time-out: still running after {stop.timed_out_after:g} s. It may be endless, or wait for a result "
            "that is not computed without a GPU; --script-timeout raises the limit"
        )
    if stop.killed_by:
        return f"{stop.killed_by} outside any compile; --verbose shows what it printed"
    if stop.exit_status is not None:
        return f"exit status {stop.exit_status}"
    return f"{stop.exception}: {stop.text}".strip(": ")


def stop_words(stop: Stop) -> str:
    """One line, with the cause where passlab knows it."""
    line = first_line(exception_words(stop))
    if "\nTraceback (most recent call last):" in stop.text:  # Of another process, with its own error at the end.
        line += f" {stop.text.splitlines()[-1]}"
    if stop.raised_from:
        line += f", raised from {first_line(stop.raised_from)}"
    if stop.bad_key is None:
        return line
    finding = key_finding(stop.bad_key)
    return f"{line}, because {finding.message}. To fix it, {finding.cure}"


def with_last_frames(cause: str, stop: Stop) -> str:
    """A script that exits with a number has said why, if at all, in its own output. argparse does so."""
    advice = ["--verbose shows what the script printed."] if stop.exit_status is not None else []
    return "\n".join([cause, *frame_lines(stop.frames), *advice])


def frame_lines(frames: Sequence[Frame]) -> list[str]:
    """A line for each, the innermost last, as in Python's own tracebacks."""
    return [f"  {place(each.location)}, in {each.function}: {each.source}".rstrip(": ") for each in frames]
