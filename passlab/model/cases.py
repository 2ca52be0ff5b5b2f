"""The lines with which a case in `ir_cases/` or `kernels/` says what it guards. See docs/lit.md."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from passlab.model.cell import version_tuple
from passlab.model.errors import PasslabError

_BUG = re.compile(r"(?P<first>\d+\.\d+)(?P<range>-(?P<last>\d+\.\d+)?)? (?P<guilty>[\w-]+): (?P<text>.+)")


@dataclass(frozen=True)
class Bug:
    """`BUG: 3.0-3.2 tritongpu-pipeline: part of the message`. An open range, `3.4-`, means not fixed yet."""

    first: tuple[int, ...]
    last: tuple[int, ...] | None
    guilty: str
    text: str

    @property
    def releases(self) -> str:
        first, last = (each and ".".join(map(str, each)) for each in (self.first, self.last))
        return f"{first} on" if last is None else f"{first}" if first == last else f"{first} to {last}"

    def lives_in(self, version: str) -> bool:
        minor = version_tuple(version)[:2]
        return self.first <= minor and (self.last is None or minor <= self.last)


def directives(source: str, name: str) -> list[str]:
    return [line.strip() for line in re.findall(rf"^(?://|#) *{name}:(.*)", source, re.M)]


def read_bugs(source: str) -> list[Bug]:
    bugs = []
    for line in directives(source, "BUG"):
        match = _BUG.fullmatch(line)
        if match is None:
            raise PasslabError(f"cannot read `BUG: {line}`; expected `BUG: 3.0-3.2 pass-name: part of the message`")
        last = match["last"] if match["range"] else match["first"]
        bugs.append(
            Bug(version_tuple(match["first"]), version_tuple(last) if last else None, match["guilty"], match["text"])
        )
    return bugs


def minor_ranges(versions: Sequence[str], newest: str) -> list[str]:
    """Releases as a BUG line spells them."""
    runs: list[list[tuple[int, ...]]] = []
    for minor in sorted({version_tuple(version)[:2] for version in versions}):
        if runs and minor == (runs[-1][-1][0], runs[-1][-1][1] + 1):
            runs[-1].append(minor)
        else:
            runs.append([minor])

    def spelled(run: list[tuple[int, ...]]) -> str:
        first, last = (".".join(map(str, minor)) for minor in (run[0], run[-1]))
        return f"{first}-" if run[-1] >= version_tuple(newest)[:2] else first if first == last else f"{first}-{last}"

    return [spelled(run) for run in runs]


FAILURES_VARIABLE = "PASSLAB_LIT_FAILURES"
LACK = "not_in_the_wheel"  # The name of a failure that says nothing of the case.


@dataclass(frozen=True)
class SeenFailure:
    """A failure that a RUN line met. Commands add theirs to the file that lit names in `FAILURES_VARIABLE`."""

    names: tuple[str, ...]  # What a BUG line may call it: its pass, its status, its kind of symptom or its rule.
    text: str
    in_compiling: bool

    def is_as_declared(self, bug: Bug) -> bool:
        """Like a CHECK line, a case may expect any part of the text. Only the names are promised to stay."""
        return bug.guilty in self.names and (bug.text in self.names or bug.text in self.text)
