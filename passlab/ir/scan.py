"""Steps over the bracketed text of types and attributes."""

from __future__ import annotations

import re

from passlab.model.errors import PasslabError

MAX_DEPTH = 64
STRING = r'"(?:[^"\\\n]|\\.)*"'
_MARKS = re.compile(rf'{STRING}|->|>=|["<>()\[\]{{}},\n]| loc(?=\()')
_CLOSING = {"<": ">", "(": ")", "[": "]", "{": "}"}


class MalformedIr(PasslabError):
    def __init__(self, problem: str, text: str = "", at: int = 0) -> None:
        where = f"line {text.count(chr(10), 0, at) + 1}: " if text else ""
        super().__init__(f"malformed IR: {where}{problem}")


def item_end(text: str, start: int) -> int:
    """Where the type or attribute at `start` ends: at a comma, closing bracket, location or newline outside it."""
    expected: list[str] = []
    for match in _MARKS.finditer(text, start):
        mark = match[0]
        if mark in _CLOSING:
            expected.append(_CLOSING[mark])
            if len(expected) > MAX_DEPTH:
                raise MalformedIr(f"brackets nest deeper than {MAX_DEPTH}", text, match.start())
        elif mark == '"':
            raise MalformedIr("a string is not closed", text, match.start())
        elif mark[0] == '"' or mark in ("->", ">="):
            continue
        elif not expected:
            return match.start()
        elif mark in ">)]}" and mark != expected.pop():
            raise MalformedIr(f"unexpected {mark!r}", text, match.start())
    if expected:
        raise MalformedIr(f"a {expected[-1]!r} is missing", text, start)
    return len(text)


def split_items(text: str) -> list[str]:
    """Splits at the commas that are outside all brackets."""
    items, start = [], 0
    text = text.replace("\n", " ")
    while start < len(text):
        end = item_end(text, start)
        while text.startswith(" loc(", end):
            end = item_end(text, end + 1)
        if end < len(text) and text[end] != ",":
            raise MalformedIr(f"unexpected {text[end]!r} in {text[:60]!r}")
        items.append(text[start:end].strip())
        start = end + 1
    return [item for item in items if item]


def split_fields(text: str) -> dict[str, str | None]:
    """Reads the `a = 1, b` inside a dictionary."""
    fields: dict[str, str | None] = {}
    for item in split_items(text):
        match = re.fullmatch(rf"({STRING}|[\w.$-]+)\s*(?:=\s*(.+))?", item, re.S)
        if not match:
            raise MalformedIr(f"expected `name = value`, found {item[:40]!r}")
        fields[match[1].strip('"')] = match[2]
    return fields
