"""The source that a subject's locations name. That of IR or a log is the file itself: no path in it is opened."""

from __future__ import annotations

import ast
import contextlib
import functools
import os
from pathlib import Path

from passlab.model.errors import PasslabError
from passlab.model.files import read_text
from passlab.model.launch import Location
from passlab.session.session import Subject

_LARGEST_FILE = 4 << 20


class SourceLines:
    def __init__(self, subject: Subject | None) -> None:
        self.subject = subject
        self.lines = functools.cache(self._read)
        self._starts = functools.cache(self._find_starts)

    def _read(self, file: str) -> list[str]:
        subject = self.subject
        if subject and (subject.has_source or file == os.path.abspath(subject.path)):
            with contextlib.suppress(PasslabError):
                if os.path.isfile(file) and os.path.getsize(file) <= _LARGEST_FILE:
                    return read_text(Path(file)).split("\n")
        return []

    def quote(self, location: Location) -> str:
        return "".join(self.lines(location.file)[location.line - 1 : location.line]).strip()

    def statement(self, location: Location | None) -> Location | None:
        """Its first line. Releases differ in which line of a long statement they give its ops."""
        return location and Location(location.file, self._starts(location.file).get(location.line, location.line))

    def _find_starts(self, file: str) -> dict[int, int]:
        try:
            tree = ast.parse("\n".join(self.lines(file)))
        except (SyntaxError, ValueError, RecursionError):
            return {}
        starts = {}
        for node in (each for each in ast.walk(tree) if isinstance(each, ast.stmt)):
            last = node.body[0].lineno - 1 if hasattr(node, "body") else node.end_lineno or 0
            starts.update(dict.fromkeys(range(node.lineno, last + 1), node.lineno))
        return starts
