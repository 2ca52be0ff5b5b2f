"""The streams, folder and variables of whoever runs passes: this process, or a RUN line that lit's server serves."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from passlab.cli.output import tell_lit
from passlab.model.cases import LACK, SeenFailure
from passlab.model.errors import NotBound
from passlab.model.files import decode_text, read_text, write_file
from passlab.workflows.opt import Optimised


@dataclass(frozen=True)
class Console:
    stdin: IO[bytes]
    stdout: IO[str]
    stderr: IO[str]
    folder: Path
    environment: Mapping[str, str]

    @classmethod
    def of_this_process(cls) -> Console:
        return cls(sys.stdin.buffer, sys.stdout, sys.stderr, Path(), os.environ)

    @property
    def own_variables(self) -> dict[str, str]:
        """Those that this process lacks."""
        return {name: value for name, value in self.environment.items() if os.environ.get(name) != value}

    def path(self, name: str) -> Path:
        return (self.folder / name).resolve()

    def read(self, name: str) -> str:
        return decode_text(self.stdin.read(), "standard input") if name == "-" else read_text(self.folder / name)

    def deliver(self, done: Optimised, output: str) -> Optimised:
        self.stderr.write(done.errors)
        self.stderr.flush()
        tell_lit(done.failures, self.environment)
        if output == "-":
            self.stdout.write(done.output)
        elif not done.failed:
            write_file(self.folder / output, done.output)
        return done

    @contextlib.contextmanager
    def telling_lit_of_lacks(self) -> Iterator[None]:
        try:
            yield
        except NotBound as error:
            tell_lit([SeenFailure((LACK,), str(error), in_compiling=True)], self.environment)
            raise
