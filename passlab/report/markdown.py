"""Puts text that passlab did not write into Markdown, so that it stays text."""

from __future__ import annotations

import re
from collections.abc import Sequence

_FOLD_LINES = 45


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    text = " ".join(text.split())
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"{fence}{text}{fence}"


def block(text: str, language: str = "", title: str = "", room: int = 20_000) -> str:
    """A long block is folded under `title`; one past `room` characters is cut, and says so."""
    text = text.strip("\n")
    cut = f"\n\nCut here: {len(text) - room} more characters are in the file." if len(text) > room else ""
    fence = _fence(text, 3)
    fenced = f"{fence}{language}\n{text[:room]}\n{fence}{cut}"
    if text.count("\n") < _FOLD_LINES and len(text) < 4000:
        return fenced
    return f"<details><summary>{title or 'Show'}</summary>\n\n{fenced}\n\n</details>"


def table(rows: Sequence[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:]])
