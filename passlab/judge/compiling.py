"""Compiles cells and says what became of each: the status, and for a failure the pass and the source line."""

from __future__ import annotations

import dataclasses
import os
import re
import threading
from concurrent.futures import Future
from pathlib import Path

from passlab.judge.culprit import find_line
from passlab.model.cell import Cell
from passlab.model.compiled import Binary
from passlab.model.errors import Cancelled
from passlab.model.files import write_file
from passlab.model.jobs import CompileJob
from passlab.model.launch import Location
from passlab.model.outcome import Result, Status, normalise
from passlab.model.target import MAX_THREADS, Target, typical_device
from passlab.session.session import Session
from passlab.session.subject import IrFile
from passlab.toolchain import signature
from passlab.toolchain.attempt import Attempt, attempt
from passlab.toolchain.releases import cache_folder

_TOO_BIG = r"too much shared data|[Ii]nsufficient registers|[Rr]egister allocation failed|too much .* memory"


class Judge:
    """Gives the verdicts of one session. Cells whose TTGIR is the same are lowered once."""

    def __init__(self, session: Session, save_to: Path | None = None, explain: bool = True) -> None:
        self.session, self.lab = session, session.lab
        self.save_to = save_to or cache_folder() / "failures"
        self.explain = explain  # Whether to confirm the pass, save its input and look for the line.
        self._lowered: dict[str, Future[Result]] = {}
        self._lock = threading.Lock()

    def verdict(self, cell: Cell, job: CompileJob | None = None) -> Result:
        if refused := self.refusal(cell):
            return refused
        job = job or self.session.job(cell)
        job = dataclasses.replace(job, keep=(*job.keep, "frontend", "ttgir"))
        ours: Future[Result] = Future()
        first = [ours]

        def should_lower(key: str) -> bool:
            with self._lock:
                first[0] = self._lowered.setdefault(key, ours)
            return first[0] is ours

        try:
            compiled = attempt(self.lab, self.session.server, job, should_lower=should_lower)
            if first[0] is ours:
                ours.set_result(self._result(cell, job, compiled))
        finally:
            if not ours.done():
                ours.set_exception(Cancelled())
        return dataclasses.replace(first[0].result(), cell=cell)

    def refusal(self, cell: Cell) -> Result | None:
        """The verdict on a cell that cannot be compiled at all."""
        assert cell.launch
        reason = cell.launch.refusal or self._mismatch(cell)
        return Result(cell, Status.REJECTED, reason, location=cell.launch.location) if reason else None

    def _mismatch(self, cell: Cell) -> str | None:
        subject = self.session.subject
        if not isinstance(subject, IrFile):
            return None
        if subject.header.arch not in (None, cell.arch):
            return f"this TTGIR was made for {subject.header.arch}"
        if subject.header.num_warps not in (None, cell.num_warps):
            return f"the layouts of this TTGIR are for {subject.header.num_warps} warps"
        return None

    def _result(self, cell: Cell, job: CompileJob, compiled: Attempt) -> Result:
        result = classify(cell, compiled, self.lab.limits.compile_seconds)
        if self.explain and result.status in (Status.COMPILER_FAILURE, Status.TIMEOUT):
            result = self._explained(result, job, compiled)
        location = self._in_user_terms(result.location)
        return dataclasses.replace(result, location=location, diagnoses=tuple(dict.fromkeys(compiled.diagnoses)))

    def _explained(self, result: Result, job: CompileJob, failed: Attempt) -> Result:
        step = failed.step
        if step.name is None:
            stage = "ptx" if result.guilty == "ptxas" else "ttgir"
            saved = self.save(result, failed.made[stage], stage) if stage in failed.made else None
            return dataclasses.replace(result, saved_ir=saved)
        before = attempt(
            self.lab, self.session.server, dataclasses.replace(job, input_of=step.index, last_step=step.index - 1)
        )
        if before.input is None:
            return dataclasses.replace(result, confirmed=False)
        if not before.valid_input:  # Early releases do not verify what their front end makes.
            return Result(result.cell, Status.REJECTED, result.message, location=result.location, log=result.log)
        result = dataclasses.replace(result, saved_ir=self.save(result, before.input, "mlir"))
        if result.status is Status.TIMEOUT:
            return result
        alone = CompileJob(job.arch, ir=before.input, first_stage=step.stage, passes=(step.flag or "",))
        confirmed, line = self.lab.once(
            ("replay", result.cell.release, alone.ir, alone.passes), lambda: self._replay(result, alone)
        )
        return dataclasses.replace(result, confirmed=confirmed, location=result.location or line)

    def _replay(self, result: Result, alone: CompileJob) -> tuple[bool, Location | None]:
        def fails_alike(job: CompileJob) -> bool:
            replay = attempt(self.lab, self.session.server, job)
            failed_in_pass = replay.cause is not None and replay.step.name == result.guilty
            return failed_in_pass and normalise(message_of(replay, 0)) == result.signature[2]

        if not fails_alike(alone):
            return False, None
        return True, None if result.location else find_line(self.lab, self.session.server, alone, fails_alike)

    def save(self, result: Result, blob: str, suffix: str) -> str:
        cell = result.cell
        name = re.sub(r"[^\w.-]", "_", f"{(cell.kernel or '')[:80]}-{cell.release.version}-{cell.arch}-{blob[:8]}")
        path = self.save_to / f"{name}.{suffix}"
        write_file(path, self.lab.blobs.get(blob))
        return str(path)

    def _in_user_terms(self, location: Location | None) -> Location | None:
        subject = self.session.subject
        if location and isinstance(subject, IrFile) and location.file == os.path.basename(subject.path):
            return Location(os.path.abspath(subject.path), location.line)
        return location


def classify(cell: Cell, compiled: Attempt, seconds: float) -> Result:
    if compiled.cause is None:
        excess = _excess(cell.arch, compiled.binary) if compiled.binary else None
        return Result(cell, Status.OUT_OF_RESOURCES if excess else Status.OK, excess, binary=compiled.binary)
    step, cause = compiled.step, compiled.cause
    message = message_of(compiled, seconds)
    log = signature.shorten(f"{compiled.log.strip()}\n{compiled.exception}")
    result = Result(cell, Status.COMPILER_FAILURE, message, None, cause.location, step, compiled.ending, log=log)
    if compiled.ending == "timeout":
        return dataclasses.replace(result, status=Status.TIMEOUT)
    # Gluon's passes check the user's layouts, as the front end checks types.
    checks_the_user = step.stage in ("frontend", "parse") or (step.name or "").startswith("gluon-")
    if checks_the_user and not cause.crashed:
        return dataclasses.replace(result, status=Status.REJECTED)
    if step.stage == "cubin" and re.search(_TOO_BIG, message):
        return dataclasses.replace(result, status=Status.OUT_OF_RESOURCES)
    if step.stage == "cubin":  # ptxas is a program of its own, so it has failed alone on its input.
        return dataclasses.replace(result, guilty="ptxas", confirmed=True)
    return dataclasses.replace(result, guilty=step.name)


def message_of(failed: Attempt, seconds: float) -> str:
    assert failed.cause
    if failed.ending == "timeout":
        return f"still compiling after {seconds:g} s"
    if failed.cause.out_of_memory:
        return "ran out of memory (--memory raises the limit)"
    return failed.cause.message


def _excess(arch: Target, binary: Binary) -> str | None:
    limit = typical_device(arch).shared_bytes
    if limit is not None and binary.shared > limit:
        return f"needs {binary.shared} bytes of shared memory; {arch} has {limit}"
    if binary.threads > MAX_THREADS:
        return f"needs {binary.threads} threads in a block; a GPU has {MAX_THREADS}"
    return None
