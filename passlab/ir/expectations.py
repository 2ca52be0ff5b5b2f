"""MLIR's `-verify-diagnostics`: matches `// expected-error {{...}}` comments against what was reported."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

NOT_PRODUCED = "was not produced"  # MLIR's words.
_EXPECTED = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *(?:@([+-]\d+|above|below|unknown))? *\{\{(.*)\}\}\s*$"
)


@dataclass(frozen=True)
class _Expectation:
    kind: str
    line: int | None
    text: str
    pattern: str
    written_at: int


def _expectations(source: str) -> list[_Expectation]:
    lines = source.split("\n")
    matches = [_EXPECTED.search(line) for line in lines]
    plain = [number for number, match in enumerate(matches, 1) if match is None]
    found = []
    for number, match in enumerate(matches, 1):
        if match is None:
            continue
        kind, is_regex, place, text = match.groups()
        targets = {
            "above": max((line for line in plain if line < number), default=number),
            "below": min((line for line in plain if line > number), default=number),
            "unknown": None,
        }
        line = targets[place] if place in targets else number + int(place or 0)
        pieces = re.split(r"\{\{(.*?)\}\}", text) if is_regex else [text]
        pattern = "".join(piece if index % 2 else re.escape(piece) for index, piece in enumerate(pieces))
        found.append(_Expectation(kind, line, text, pattern, number))
    return found


def unmet_expectations(source: str, reported: Sequence[tuple[str, int | None, str]], only_expected: bool) -> list[str]:
    """`reported` holds the kind, line and text of each diagnostic. Each problem starts with its line number."""
    expectations = _expectations(source)
    met, problems = set(), []
    for kind, line, text in reported:
        fitting = [each for each in expectations if (each.kind, each.line) == (kind, line)]
        fitting = [each for each in fitting if re.search(each.pattern, text, re.S)]
        met.update(fitting)
        if not fitting and not only_expected:
            problems.append(f"{line or 0}: error: unexpected {kind}: {text}")
    missing = (each for each in expectations if each not in met)
    return problems + [
        f'{each.written_at}: error: expected {each.kind} "{each.text}" {NOT_PRODUCED}' for each in missing
    ]
