"""The one stored file of a long search: its plan, then a line for each thing done. See docs/formats.md."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from passlab.model.codec import TAG, decode, encode
from passlab.model.errors import PasslabError
from passlab.model.files import claim, starts_with, write_file

Plan = TypeVar("Plan")
Line = TypeVar("Line")


class BaseJournal(Generic[Plan, Line]):
    noun: ClassVar[str]  # It names the file, and its first field.
    version: ClassVar[int]
    plan_kind: type[Plan]
    line_kinds: tuple[type[Line], ...]

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise PasslabError(f"{folder} is not a folder")
        self.folder, self.path = folder, folder / f"{self.noun}.jsonl"
        self._marker = f"passlab-{self.noun}"
        claim(self.path, starts_with(self._marker))

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """The lock goes with the process, however that ends."""
        self.folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise PasslabError(f"another {self.noun} is running in {self.folder}") from None
            yield
        finally:
            os.close(descriptor)

    def plan(self) -> Plan | None:
        if not (self.path.exists() and self.path.stat().st_size):
            return None
        with self.path.open("rb") as file, self._reading(1):
            head = json.loads(file.readline())
            if head[self._marker] > self.version:
                raise PasslabError(f"{self.path} is a version {head[self._marker]} {self.noun}, from a newer passlab")
            return decode(self.plan_kind, head["plan"])

    def begin(self, plan: Plan, first: Sequence[Line] = ()) -> None:
        lines = [{self._marker: self.version, "plan": encode(plan)}, *map(encode, first)]
        write_file(self.path, "".join(json.dumps(line) + "\n" for line in lines))

    def entries(self) -> Iterator[Line]:
        """A last line with no end is one that a kill cut short; its work is done again."""
        kinds = {kind.__name__: kind for kind in self.line_kinds}
        with self.path.open("rb") as file:
            file.readline()
            for number, line in enumerate(file, 2):
                if line.endswith(b"\n"):
                    with self._reading(number):
                        data = json.loads(line)
                        entry = decode(kinds[data[TAG]], data)
                    yield entry

    def add(self, entry: Line) -> None:
        with self.path.open("r+b") as file:
            end = file.seek(0, os.SEEK_END)
            while end and os.pread(file.fileno(), 1, end - 1) != b"\n":
                end -= 1
            file.seek(end)
            file.truncate()
            file.write(json.dumps(encode(entry), separators=(",", ":")).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    @contextlib.contextmanager
    def _reading(self, line: int) -> Iterator[None]:
        try:
            yield
        except (ValueError, KeyError, TypeError) as error:
            raise PasslabError(f"line {line} of {self.path} is damaged: {error}") from None
