"""`passlab passes`: one cell's compile, step by step. `case` starts from that too."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from passlab.judge.compiling import Compiler
from passlab.judge.options import JudgeOptions
from passlab.model.capture import Gap
from passlab.model.cell import Cell
from passlab.model.errors import PasslabError
from passlab.model.jobs import Tracing
from passlab.model.notes import PartialCapture
from passlab.model.passes import Pipeline, Stage
from passlab.session.axes import Axes, fetch_all
from passlab.session.session import Session, Subject, open_session
from passlab.toolchain.lab import Lab
from passlab.workflows.emit import no_launch

_MOST_TRIED = 8


def pipeline(
    lab: Lab,
    subject: Subject,
    axes: Axes,
    kernel: str | None,
    number: int | None,
    is_wanted: Callable[[Pipeline], bool] = lambda each: each.result.status.is_bug,
) -> Pipeline:
    """Of the cell with that number. Else of the first that is wanted, among the first few; else of the first."""
    with contextlib.ExitStack() as stack:
        sessions = list(_sessions(lab, subject, axes, stack))
        found = [
            (each, cell) for each in sessions for cell in each.cells(axes.variants()) if kernel in (None, cell.kernel)
        ]
        stops = {each.capture.stop: each.empty_cell for each in sessions if each.capture.stop}
        if not found:
            raise no_launch(subject, kernel, next(reversed(stops), None))
        if number and number > len(found):
            raise PasslabError(f"--cell {number}: there are only {len(found)}")
        cells = tuple(cell for _, cell in found)
        gaps = dict.fromkeys(note for each in sessions for note in each.capture.notes if isinstance(note, Gap))
        notes = (*(PartialCapture(stop, (cell,)) for stop, cell in stops.items()), *gaps)
        tried = []
        for session, cell in [found[number - 1]] if number else _one_of_each_first(found)[:_MOST_TRIED]:
            lab.progress.say(f"compiling {cell.kernel} on {cell}")
            result = Compiler(session, JudgeOptions(measure=True, tracing=Tracing.ALL)).compile(cell)
            stages = tuple(Stage(each.step, lab.blobs.text(each.blob)) for each in result.trace)
            tried.append(Pipeline(result, stages, cells, notes))
            if is_wanted(tried[-1]):
                return tried[-1]
        return next((each for each in tried if each.stages), tried[0])


def _sessions(lab: Lab, subject: Subject, axes: Axes, stack: contextlib.ExitStack) -> Iterator[Session]:
    for toolchain in fetch_all(lab, axes).toolchains:
        host = lab.host(toolchain, subject.has_source)
        for arch in axes.archs_for(subject):
            host.require(arch)
            yield stack.enter_context(open_session(lab, host, subject, arch, axes.policy))


def _one_of_each_first(found: list[tuple[Session, Cell]]) -> list[tuple[Session, Cell]]:
    """So that one kernel's autotune configs do not crowd out the other kernels and architectures."""
    seen: dict[object, int] = {}
    turns = []
    for _, cell in found:
        key = cell.release, cell.arch, cell.kernel
        turns.append(seen.setdefault(key, 0))
        seen[key] += 1
    return [each for _, each in sorted(zip(turns, found), key=lambda pair: pair[0])]
