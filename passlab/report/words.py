"""Small pieces of English."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from passlab.model.cell import Release
from passlab.model.jobs import MODULE_FLAG
from passlab.model.launch import Location
from passlab.model.target import Target


def listing(items: Iterable[object], last: str = "and") -> str:
    words = [str(item) for item in items]
    return " ".join([", ".join(words[:-1]), last, words[-1]]) if len(words) > 1 else "".join(words)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + ("" if number == 1 else "es" if noun.endswith(("s", "ch")) else "s")


def any_count(numbers: Sequence[int], noun: str) -> str:
    """As in "1 stage" or "4 or 8 warps"."""
    return counted(numbers[0], noun) if len(numbers) == 1 else f"{listing(numbers, 'or')} {noun}s"


def release_ranges(chosen: Iterable[Release], tried: Sequence[Release]) -> str:
    """As in "3.0.0 and 3.2.0 to 3.4.0". A range never spans a minor release that was not tried."""
    runs: list[list[Release]] = []
    for release in sorted(set(chosen), key=tried.index):
        if runs and tried.index(release) == tried.index(runs[-1][-1]) + 1 and follows(runs[-1][-1], release):
            runs[-1].append(release)
        else:
            runs.append([release])
    return listing(f"{run[0]} to {run[-1]}" if len(run) > 1 else run[0] for run in runs)


def follows(earlier: Release, later: Release) -> bool:
    (built_a, a), (built_b, b) = earlier.order, later.order
    return not (built_a or built_b) and a[0] == b[0] and b[1] - a[1] <= 1


def short_path(path: str) -> str:
    """Relative where it lies under the working folder."""
    relative = os.path.relpath(path) if os.path.isabs(path) else path
    return path if relative.startswith(os.pardir + os.sep) else relative


def place(location: Location) -> str:
    return f"{short_path(location.file)}:{location.line}"


def printable(text: str) -> str:
    """Users' text must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", text)


def at_line(location: Location | None) -> str:
    """As in " at case.py:4"; or nothing."""
    return f" at {os.path.basename(location.file)}:{location.line}" if location else ""


def first_line(text: str | None) -> str:
    return (text or "").partition("\n")[0]


def subject_words(name: str) -> list[str]:
    """What names a subject on the command line."""
    if name.startswith(MODULE_FLAG):
        return name.split(" ", 1)
    return [f"./{name}" if name.startswith("-") else name]


def last_stage_of(arch: Target) -> str:
    """As `passlab emit` names it."""
    return "amdgcn" if arch.is_amd else "sass"
