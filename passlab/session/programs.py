"""A launch written out as a script of its own, and sessions on such scripts."""

from __future__ import annotations

import contextlib
import dataclasses
import uuid
from collections.abc import Iterator

from passlab.model.capture import Capture
from passlab.model.cell import Cell
from passlab.model.errors import PasslabError
from passlab.model.jobs import CaptureJob, ExtractJob
from passlab.model.program import Program
from passlab.model.target import Target
from passlab.model.wire import expect
from passlab.session.script import KEEP_BYTES, GeneratedScript, device_for
from passlab.session.session import Session, Subject, open_session
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.process import Ended, Process


def bare_program(session: Session, cell: Cell) -> Program:
    """The cell's kernel with its constants and options, and no run-time arguments yet."""
    assert cell.launch
    key = next((each.key for each in session.capture.launches if each.source_key == cell.launch.source_key), None)
    if key is None:
        raise PasslabError("the script reaches this launch only on a GPU")
    with session.server_of(key).fork(ExtractJob(key, cell.arch)) as process:
        try:
            program = expect(Program, process.receive(session.lab.script_deadline()))
        except Ended as ended:  # It runs the user's code, such as a constant's properties.
            raise PasslabError(f"writing out the kernel ended with {ended.how}") from None
    options = {"num_warps": str(cell.num_warps), "num_stages": str(cell.num_stages)}
    varied = {name: value for name, value in cell.launch.constants.items() if name in options and value.isdigit()}
    others = {name: value for name, value in program.options.items() if name not in options}
    return dataclasses.replace(program, arguments=program.arguments | varied, options={**options, **others})


@contextlib.contextmanager
def open_text(lab: Lab, host: Host, arch: Target, text: str, fill: bool = False) -> Iterator[Session]:
    folder = lab.scratch / uuid.uuid4().hex
    folder.mkdir()
    path = folder / "repro.py"
    path.write_text(text, encoding="utf-8")
    try:
        with open_session(lab, host, GeneratedScript(str(path)), arch, fill=fill) as session:
            yield session
    finally:
        path.unlink(missing_ok=True)


class SharedServer:
    """Opens one generated script after another in one process, which also compiles them.

    A fork for each would repeat Triton's and LLVM's first-use costs. After a failure the process must be closed.
    """

    def __init__(self, lab: Lab, host: Host, arch: Target) -> None:
        self.lab, self.host, self.arch = lab, host, arch
        self._server: Process | None = None

    def open(self, subject: Subject) -> Session:
        """A script that does not reach its end gives a session with no launch."""
        if self._server is None:
            job = CaptureJob(subject.script, device_for(self.lab, self.arch), KEEP_BYTES)
            self._server = self.host.process.fork(job, will_compile=True)
        else:
            self._server.send(subject.script)
        session = Session(self.lab, self.host, self.arch, subject, self._server, filled=True, in_place=True)
        try:
            capture = expect(Capture, self._server.receive(self.lab.script_deadline()))
        except Ended:
            self.close()
            return session
        return dataclasses.replace(session, capture=capture)

    def close(self) -> None:
        if self._server:
            with self._server:
                self._server = None
