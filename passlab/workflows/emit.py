"""`passlab emit`: the text of one stage, for each cell."""

from __future__ import annotations

import dataclasses
import subprocess
from dataclasses import dataclass

from passlab.ir.text import without_locations
from passlab.judge.compiling import compile_to_stage, trace_passes
from passlab.model.capture import Stop
from passlab.model.cell import Cell
from passlab.model.errors import PasslabError
from passlab.model.notes import PartialCapture
from passlab.model.outcome import Result
from passlab.model.problems import NoSuchPass
from passlab.model.status import Status
from passlab.model.target import Target
from passlab.report.wording.stops import stop_words, with_last_frames
from passlab.report.words import at_line
from passlab.session.axes import Axes, fetch_all, for_each_release_and_arch
from passlab.session.session import Session, Subject, open_session
from passlab.toolchain.lab import Host, Lab


@dataclass(frozen=True)
class AtPass:
    name: str
    is_before: bool


@dataclass(frozen=True)
class Emitted:
    result: Result
    text: str | None


@dataclass(frozen=True)
class Emission:
    cells: list[Emitted]
    partial: list[PartialCapture]


def emit(
    lab: Lab,
    subject: Subject,
    axes: Axes,
    stage: str | AtPass,
    kernel: str | None,
    locations: bool,
    generic: bool = False,
) -> Emission:
    """Compiling stops at `stage`, so the stages before a failure can be seen."""

    def in_session(host: Host, arch: Target) -> tuple[list[Emitted], Stop | None, Cell]:
        host.require(arch)
        with open_session(lab, host, subject, arch, axes.policy) as session:
            cells = [cell for cell in session.cells(axes.variants()) if kernel in (None, cell.kernel)]
            emitted = lab.map(lambda cell: _emit(session, cell, stage, locations, generic), cells)
            return emitted, session.capture.stop, session.empty_cell

    toolchains, archs = fetch_all(lab, axes).toolchains, axes.archs_for(subject)
    cells: list[Emitted] = []
    stops: dict[Stop, list[Cell]] = {}
    for emitted, stop, where in for_each_release_and_arch(lab, toolchains, archs, in_session, torch=subject.has_source):
        cells += emitted
        if stop:
            stops.setdefault(stop, []).append(where)
    if cells:
        return Emission(cells, [PartialCapture(stop, tuple(sessions)) for stop, sessions in stops.items()])
    raise no_launch(subject, kernel, next(reversed(stops), None))


def no_launch(subject: Subject, kernel: str | None, stop: Stop | None) -> PasslabError:
    if stop:
        return PasslabError(
            with_last_frames(f"{subject.path} stopped{at_line(stop.location)}: {stop_words(stop)}", stop)
        )
    return PasslabError(f"{subject.path} launches no Triton kernel" + (f" named {kernel}" if kernel else ""))


def _emit(session: Session, cell: Cell, stage: str | AtPass, locations: bool, generic: bool) -> Emitted:
    if isinstance(stage, AtPass):
        return _emit_at_pass(session, cell, stage, locations)
    result, blob = compile_to_stage(session, cell, "cubin" if stage == "sass" else stage, generic)
    if blob is None:
        return Emitted(result, None)
    text = _disassemble(session, blob) if stage == "sass" else session.lab.blobs.text(blob)
    return Emitted(result, without_locations(text) if stage in ("ttir", "ttgir") and not locations else text)


def _emit_at_pass(session: Session, cell: Cell, at: AtPass, locations: bool) -> Emitted:
    """The runs of a pass are the parts of a split file. What fails after the last of them does not matter."""
    result = trace_passes(session, cell)
    steps = [*(each.step for each in result.trace), result.step]
    runs = [position - at.is_before for position, step in enumerate(steps) if step and step.name == at.name]
    if not runs and result.status is Status.OK:
        return Emitted(dataclasses.replace(result, status=Status.REJECTED, message=NoSuchPass(at.name)), None)
    texts = [session.lab.blobs.text(result.trace[each].blob) for each in runs if each < len(result.trace)]
    parts = [
        f"// {'Before' if at.is_before else 'After'} {at.name}, run {number} of {len(runs)}\n" * (len(runs) > 1)
        + (text if locations else without_locations(text))
        for number, text in enumerate(texts, 1)
    ]
    is_whole = runs and len(texts) == len(runs)
    return Emitted(Result(cell, Status.OK) if is_whole else result, "\n// -----\n".join(parts) or None)


def _disassemble(session: Session, cubin: str) -> str:
    tools = session.host.folder / "backends" / "nvidia" / "bin"
    command = [str(tools / "nvdisasm"), "-c", str(session.lab.blobs.path(cubin))]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        detail = getattr(error, "stderr", None) or str(error)
        raise PasslabError(f"this release's nvdisasm cannot show the binary: {detail.strip()}") from None
