"""A file of IR as a subject. It stands for one launch, which has no arguments unless the file states a call."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from passlab.ir.braces import depth_change
from passlab.ir.text import Header, read_header
from passlab.model.capture import Capture
from passlab.model.errors import PasslabError
from passlab.model.files import read_text
from passlab.model.flags import read_opt_flags
from passlab.model.jobs import CompileJob
from passlab.model.launch import Launch, Location
from passlab.model.target import Target
from passlab.model.transcript import Provenance, UsersFile
from passlab.session.log import cut_off
from passlab.session.log_scan import Line
from passlab.session.session import Form, Session, Subject

if TYPE_CHECKING:
    from passlab.session.ir_call import StatedCall

IR_SUFFIXES = (".ttir", ".ttgir", ".mlir")


@dataclass(frozen=True)
class IrFile(Subject):
    has_source = False
    reduces_to = frozenset({Form.IR})

    path: str
    text: str
    header: Header
    passes: tuple[str, ...]  # If any, they take the place of the release's pipeline.
    is_users: bool = True
    call: StatedCall | None = None

    @property
    def can_run(self) -> bool:
        return self.call is not None

    @property
    def own_archs(self) -> tuple[Target, ...]:
        return (self.header.arch,) if self.header.arch else ()

    def built_in(self, launch: Launch) -> tuple[Target | None, int | None]:
        return self.header.arch, self.header.num_warps

    @property
    def provenance(self) -> Provenance | None:
        return UsersFile(self.path) if self.is_users else None

    @property
    def launch(self) -> Launch:
        header = self.header
        parameters = self.call.parameters if self.call else ()
        return Launch(
            "ir", "ir", header.kernel or "", None, parameters, header.num_warps or 4, num_ctas=header.num_ctas
        )

    def open(self, blank: Session) -> contextlib.AbstractContextManager[Session]:
        arch, calls = blank.arch, (self.call.call(blank.lab.blobs),) if self.call else ()
        launch = dataclasses.replace(self.launch, calls=calls, num_stages=arch.usual_stages, is_for_amd=arch.is_amd)
        return contextlib.nullcontext(dataclasses.replace(blank, capture=Capture((launch,))))

    def job(self, session: Session, launch: Launch) -> CompileJob:
        return CompileJob(
            session.arch,
            ir=session.lab.blobs.put(self.text),
            ir_name=os.path.basename(self.path),
            first_stage="llir" if self.header.num_warps else "ttir",
            passes=self.passes,
        )

    def in_users_terms(self, location: Location | None) -> Location | None:
        """The compiler knows the file by its bare name."""
        if location and location.file == os.path.basename(self.path):
            return Location(os.path.abspath(self.path), location.line)
        return location


def is_plain_ir(path: Path) -> bool:
    """Not if it was pasted with what the compiler printed around it."""
    code = re.sub(r"^\s*//.*", "", read_text(path), flags=re.M).lstrip()
    is_prefixed = re.search(r"^[^\n]*\S +(?:module|tt\.func) ", code.partition("{")[0], re.M)
    return not (is_prefixed or re.search(r"Assertion `|Traceback \(most|\d: error: ", code))


def load_ir(path: Path, flags: Sequence[str]) -> IrFile:
    text = read_text(path)
    header = read_header(text)
    if header.kernel is None:
        raise PasslabError(f"{path} holds no function")
    if depth_change(text) > 0:
        lines = text.rstrip().split("\n")
        raise cut_off(path, Line(len(lines), lines[-1]))
    if header.foreign_target:
        raise PasslabError(f"{path} is IR for {header.foreign_target}; passlab compiles only for NVIDIA and AMD")
    try:
        call = _stated_call(text, header)
    except PasslabError as error:
        raise PasslabError(f"{path}: {error}") from None
    return IrFile(str(path), text, header, read_opt_flags(flags or header.run_flags).passes, call=call)


def own_ir(text: str, passes: tuple[str, ...]) -> IrFile:
    """Of IR that passlab wrote."""
    header = read_header(text)
    return IrFile("repro.mlir", text, header, passes, is_users=False, call=_stated_call(text, header))


def _stated_call(text: str, header: Header) -> StatedCall | None:
    if not header.states_a_call:
        return None
    from passlab.session.ir_call import read_call  # It takes NumPy, which most IR need not wait for.

    call = read_call(text)
    if header.parameters is not None:
        call.require_types(header.parameters)
    return call
