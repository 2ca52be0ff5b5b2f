"""Blame for a failed compile: does the pass fail alone on its input, and at which source line?"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path

from passlab.ir import edits
from passlab.ir.printer import to_text
from passlab.ir.tree import functions
from passlab.model.cell import Cell
from passlab.model.files import Blobs, write_file
from passlab.model.jobs import CompileJob
from passlab.model.launch import Location, users_line
from passlab.model.outcome import Result
from passlab.model.signature import signature, symptom_of
from passlab.model.status import Status
from passlab.session.session import Session
from passlab.toolchain import cache
from passlab.toolchain.attempt import Attempt


def blame_failure(session: Session, result: Result, job: CompileJob, failed: Attempt, folder: Path) -> Result:
    """Saves the failing step's input in `folder`. The status stays as it is."""
    step, blobs = failed.step, session.lab.blobs
    if step.name is None:
        stage = "ptx" if result.guilty == "ptxas" else "ttgir"
        saved = save_ir(blobs, failed.made[stage], result.cell, folder, stage) if stage in failed.made else None
        return dataclasses.replace(result, saved_ir=saved)
    before = session.input_of(job, step)
    if before.input is None:
        return dataclasses.replace(result, confirmed=False)
    result = dataclasses.replace(result, saved_ir=save_ir(blobs, before.input, result.cell, folder))
    if result.status is Status.TIMEOUT:
        return result
    alone = CompileJob(job.arch, ir=before.input, first_stage=step.stage, passes=(step.flag or "",))
    key = ("alone", result.cell.release, alone.ir, alone.passes)
    confirmed, line = session.lab.once(key, lambda: _run_alone(session, result, alone))
    return dataclasses.replace(result, confirmed=confirmed, location=result.location or line)


def save_ir(blobs: Blobs, blob: str, cell: Cell, folder: Path, suffix: str = "mlir") -> str | None:
    content, stem = blobs.get(blob), f"{(cell.kernel or '')[:80]}-{cell.release.version}-{cell.arch}"
    return save_file(folder, cache.saved_name(stem, suffix, content), content)


def save_file(folder: Path, name: str, content: bytes) -> str | None:
    """Returns the path. The user did not ask for a file in the cache, so one that cannot be written is done without."""
    if folder == cache.failures_folder():
        saved = cache.save_failure(name, content)
        return str(saved) if saved else None
    write_file(folder / name, content)
    return str(folder / name)


def _run_alone(session: Session, result: Result, alone: CompileJob) -> tuple[bool, Location | None]:
    """Whether the pass fails in the same way; and the line, where the compiler named none."""

    def fails_alike(job: CompileJob) -> bool:
        tried = session.compile(job)
        if tried.cause is None:
            return False
        return signature(result.status, tried.step.name, symptom_of(tried.cause.problem)) == result.signature

    if not fails_alike(alone):
        return False, None
    return True, None if result.location else _find_line(session, alone, fails_alike)


def _find_line(session: Session, job: CompileJob, fails: Callable[[CompileJob], bool]) -> Location | None:
    """Bisects for the shortest start of the module that still fails, and gives the line of its last op."""
    module = session.read_module(job.ir or "")
    if module is None:
        return None
    ops = [op for function in functions(module) for op in edits.statements(function)]
    drops_dead_code = job.first_stage != "llir"

    def start_fails(count: int) -> bool:
        text = to_text(edits.truncated(module, count, alive=drops_dead_code))
        return fails(dataclasses.replace(job, ir=session.lab.blobs.put(text)))

    passing, failing = -1, len(ops)
    while failing - passing > 1:
        middle = (passing + failing) // 2
        passing, failing = (passing, middle) if start_fails(middle) else (middle, failing)
    return users_line(place for op in reversed(ops[:failing]) for place in op.locations)
