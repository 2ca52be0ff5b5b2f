"""A launch written out as a script of its own, and sessions on such scripts."""

from __future__ import annotations

import contextlib
import dataclasses
import uuid
from collections.abc import Iterator

from passlab.model.codec import decode
from passlab.model.errors import PasslabError
from passlab.model.jobs import Script
from passlab.model.outcome import Result
from passlab.model.program import Program
from passlab.model.target import Target
from passlab.reduce import script
from passlab.session.session import Session, open_session
from passlab.toolchain.lab import Host, Lab


def extract(session: Session, failure: Result) -> Program:
    assert failure.cell.launch
    return script.with_arguments(bare_program(session, failure), failure.cell.launch)


def bare_program(session: Session, failure: Result) -> Program:
    """With its constants and options, and no run-time arguments yet."""
    cell, launch = failure.cell, failure.cell.launch
    assert launch
    key = next((each.key for each in session.capture.launches if each.source_key == launch.source_key), None)
    if key is None:
        raise PasslabError("the script reaches this launch only on a GPU")
    with session.server.fork("extract", launch=key, arch=cell.arch) as process:
        program = decode(Program, process.receive()["program"])
    options = {"num_warps": str(cell.num_warps), "num_stages": str(cell.num_stages)}
    others = {name: value for name, value in program.options.items() if name not in options}
    return dataclasses.replace(program, options={**options, **others})


@contextlib.contextmanager
def open_text(lab: Lab, host: Host, arch: Target, text: str, fill: bool = False) -> Iterator[Session]:
    folder = lab.scratch / uuid.uuid4().hex
    folder.mkdir()
    path = folder / "repro.py"
    path.write_text(text, encoding="utf-8")
    try:
        with open_session(lab, host, Script(str(path)), arch, fill=fill) as session:
            yield session
    finally:
        path.unlink(missing_ok=True)
