"""`passlab emit`: the text of one stage, for each cell."""

from __future__ import annotations

import dataclasses
import subprocess
from dataclasses import dataclass

from passlab.ir.text import without_locations
from passlab.judge.compiling import Judge, classify
from passlab.model.cell import Cell
from passlab.model.errors import PasslabError
from passlab.model.jobs import STAGES, Script
from passlab.model.outcome import Result, Status
from passlab.session.axes import Axes, archs_of, fetch_all
from passlab.session.session import Session, open_session, shown
from passlab.session.subject import Subject
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Lab


@dataclass(frozen=True)
class Emitted:
    result: Result
    text: str | None


def emit(
    lab: Lab, subject: Subject, axes: Axes, stage: str, kernel: str | None, locations: bool, generic: bool = False
) -> list[Emitted]:
    """Compiling stops at `stage`, so the stages before a failure can be seen."""
    emitted: list[Emitted] = []
    why_none = f"{subject.path} launches no Triton kernel" + (f" named {kernel}" if kernel else "")
    for toolchain in fetch_all(lab, axes, {}):
        with lab.open_host(toolchain, torch=isinstance(subject, Script)) as host:
            for arch in archs_of(subject, axes):
                if not host.knows(arch):
                    raise PasslabError(f"unknown architecture {arch}: Triton {host.release} does not know it")
                with open_session(lab, host, subject, arch, policy=axes.policy) as session:
                    cells = [cell for cell in session.cells(axes) if kernel in (None, cell.kernel)]
                    emitted += lab.map(lambda cell: _emit(session, cell, stage, locations, generic), cells)
                    if stop := session.capture.stop:
                        why_none = f"{subject.path} stopped{shown(stop.location)}: {stop.message.splitlines()[0]}"
    if not emitted:
        raise PasslabError(why_none)
    return emitted


def _emit(session: Session, cell: Cell, stage: str, locations: bool, generic: bool) -> Emitted:
    lab, made = session.lab, "cubin" if stage == "sass" else stage
    if refused := Judge(session).refusal(cell):
        return Emitted(refused, None)
    job = dataclasses.replace(session.job(cell), last_stage=made, keep=(made, "frontend"), passes=(), generic=generic)
    compiled = attempt(lab, session.server, job)
    if compiled.cause:
        return Emitted(classify(cell, compiled, lab.limits.compile_seconds), None)
    if made not in compiled.made and not (made == "ttgir" and STAGES.index(job.first_stage) > 1):
        return Emitted(Result(cell, Status.REJECTED, f"it has no {stage} stage: it starts from TTGIR"), None)
    blob = compiled.made.get(made, compiled.made["frontend"])
    text = _disassemble(session, blob) if stage == "sass" else lab.blobs.text(blob)
    return Emitted(
        Result(cell, Status.OK), text if locations or not stage.startswith("tt") else without_locations(text)
    )


def _disassemble(session: Session, cubin: str) -> str:
    tools = session.host.folder / "backends" / "nvidia" / "bin"
    command = [str(tools / "nvdisasm"), "-c", str(session.lab.blobs.path(cubin))]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        detail = getattr(error, "stderr", None) or str(error)
        raise PasslabError(f"this release's nvdisasm cannot show the binary: {detail.strip()}") from None
