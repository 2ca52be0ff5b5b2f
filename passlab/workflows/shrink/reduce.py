"""`passlab reduce`: find each distinct failure, shrink its script, then the IR that the guilty pass is given."""

from __future__ import annotations

import dataclasses
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from passlab.ir.text import without_locations
from passlab.judge.compiling import Judge
from passlab.judge.culprit import read_module
from passlab.judge.ladder import settle, shows_in_running
from passlab.model.errors import PasslabError
from passlab.model.files import OutputFolder
from passlab.model.jobs import CompileJob, Script
from passlab.model.outcome import Result, Status, Sweep
from passlab.model.program import Program
from passlab.model.reduction import Reduction
from passlab.reduce import ir_passes, script, source_passes
from passlab.reduce.engine import Search
from passlab.report.lit_case import lit_case
from passlab.session.axes import Axes
from passlab.session.programs import extract, open_text
from passlab.session.session import Session, counterpart, open_session
from passlab.session.subject import Subject
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.repro import Choices, repro
from passlab.workflows.shrink import running as reduce_running
from passlab.workflows.shrink import source as reduce_source
from passlab.workflows.shrink.same_failure import SameFailure

T = TypeVar("T")
FILES = ("repro.py", "repro.mlir")
_SOURCE_SHARE = 0.7  # Of the time limit; the IR gets the rest.


def distinct_failures(lab: Lab, subject: Subject, axes: Axes, verify: bool) -> tuple[Sweep, list[Result]]:
    """For each way of failing, the cell on the newest release that shows it."""
    sweep = repro(lab, subject, axes, Choices(use_gpu=verify, explain=False, verify=verify))
    if sweep.interrupted:
        raise KeyboardInterrupt
    found: dict[object, Result] = {}
    for result in sweep.results:
        if result.status.is_fault and result.status is not Status.OUT_OF_RESOURCES:
            earlier = found.setdefault(result.signature, result)
            found[result.signature] = result if result.cell.release.order > earlier.cell.release.order else earlier
    if not found:
        counts = ", ".join(sorted({result.status.value for result in sweep.results}))
        raise PasslabError(
            f"nothing to reduce: no cell fails ({counts})" + "; --verify looks for wrong results" * (not verify)
        )
    return sweep, list(found.values())


def folders_for(failures: Sequence[Result], root: Path) -> list[OutputFolder]:
    """One bug fills the folder itself; several get a folder each."""
    if len(failures) == 1:
        return [OutputFolder(root)]
    names = (
        re.sub(r"[^\w.-]", "-", f"{each.guilty or each.status.value}-{each.cell.release.version}") for each in failures
    )
    return [OutputFolder(root / f"{number}-{name}") for number, name in enumerate(names, 1)]


def reduce(
    lab: Lab, subject: Subject, failure: Result, folder: OutputFolder, seconds: float, start: Program | None = None
) -> Reduction:
    """The best case so far is always on disk in `folder`. `start` is the subject as a program, if it is one."""
    folder.claim(*FILES)
    host = lab.host(toolchain_for(failure.cell.release), torch=isinstance(subject, Script))
    reducer = _Reducer(lab, host, failure, folder, seconds)
    running = shows_in_running(failure)
    finish = reducer.keep_ir if running else reducer.shrink_ir
    with open_session(lab, host, subject, failure.cell.arch, fill=running) as session:
        text = reducer.shrink_source(session, start) if isinstance(subject, Script) else None
        if text is None:
            launch = counterpart(session, failure.cell)
            cell = launch and session.cell(launch, failure.cell.num_warps, failure.cell.num_stages)
            return finish(session, session.job(cell)) if cell else reducer.result
    with open_text(lab, host, failure.cell.arch, text, running) as session:
        cell = session.cell(session.capture.launches[0])
        reducer.update(failure=settle(Judge(session, lab.scratch), cell))
        return finish(session, session.job(cell))


class _Reducer:
    def __init__(self, lab: Lab, host: Host, failure: Result, folder: OutputFolder, seconds: float) -> None:
        self.lab, self.host, self.folder = lab, host, folder
        self.same = SameFailure.for_search(lab, failure)
        self.started, self.seconds = time.monotonic(), seconds
        self.result = Reduction(original=failure, failure=failure)

    def update(self, **changes: object) -> None:
        self.result = dataclasses.replace(self.result, **changes)  # type: ignore[arg-type]

    def note(self, text: str) -> None:
        self.update(notes=(*self.result.notes, text))

    def search(self, start: T, test: Callable[[T], T | None], share: float, **how: object) -> Search[T]:
        def test_all(cases: Sequence[T]) -> list[T | None]:
            return self.lab.map(test, cases)

        deadline = self.started + share * self.seconds
        return Search(start, test=test_all, width=self.lab.limits.jobs, deadline=deadline, **how)  # type: ignore[arg-type]

    def confirmed(self, search: Search[T], test: Callable[[T], object]) -> T | None:
        """The best case that fails once more under the full limits. Mostly that is the last."""
        cases = [*search.history, search.best]
        back = 1
        while not test(cases[-back]):
            if back == len(cases):
                return None
            search.minimal, back = False, min(2 * back, len(cases))
        return cases[-back]

    def shrink_source(self, session: Session, given: Program | None) -> str | None:
        failure = self.result.original
        test = reduce_source.tester(self.lab, self.host, self.same)
        strict = reduce_source.tester(self.lab, self.host, SameFailure(self.lab, failure))
        try:
            if shows_in_running(failure):
                test = strict = reduce_running.tester(self.lab, self.host, failure)
                start = next(
                    filter(None, map(test, [given] if given else reduce_running.starts(session, failure))), None
                )
            else:
                whole = extract(session, failure)
                start = test(whole) or strict(whole)
            if start is None:
                raise PasslabError("written out as a script of its own, the kernel does not fail in the same way")
        except PasslabError as error:
            self.note(f"there is no repro.py: {error}")
            self.folder.discard("repro.py")
            return None

        def save(program: Program) -> str:
            self.folder.write("repro.py", text := script.render(program, tidy=True))
            return text

        def progress(search: Search[Program], improved: bool) -> None:
            if improved:
                save(search.best)
            statements = script.count_statements(search.best.definitions)
            self.lab.progress.say(f"shrinking the script: {statements} statements after {search.tried} tries")

        save(start)
        self.folder.discard("repro.mlir")
        search = self.search(start, test, _SOURCE_SHARE, size=script.size, identity=script.render, on_progress=progress)
        search.run(source_passes.RUNNING_PASSES if shows_in_running(failure) else source_passes.PASSES)
        best = self.confirmed(search, strict) or start
        counts = tuple(script.count_statements(each.definitions) for each in (start, best))
        self.update(script=save(best), program=best, statements=counts, tried=search.tried, minimal=search.minimal)
        return self.result.script

    def keep_ir(self, session: Session, job: CompileJob) -> Reduction:
        """A wrong result needs inputs to show, so its IR is that of the reduced script, and is not shrunk further."""
        step = self.result.failure.step
        if step and step.flag:
            blob = attempt(
                self.lab, session.server, dataclasses.replace(job, input_of=step.index, last_step=step.index - 1)
            ).input
        else:
            blob = attempt(
                self.lab, session.server, dataclasses.replace(job, keep=("ttgir",), last_stage="ttgir")
            ).made.get("ttgir")
        if module := blob and read_module(self.lab, session.server, blob):
            text, count = without_locations(self.lab.blobs.text(blob)), ir_passes.count_ops(module)
            self.update(ir=text, passes=(step.flag,) if step and step.flag else (), ops=(count, count))
            self.folder.write("repro.mlir", lit_case(self.result, self.lab.limits.compile_seconds))
        return self.result

    def ir_job(self, session: Session, job: CompileJob) -> CompileJob | None:
        """What fails from IR alone: the guilty pass if it does, else the pipeline from the stage before."""
        lab, server, step = self.lab, session.server, self.result.failure.step
        assert step
        if step.flag and self.result.failure.status is Status.COMPILER_FAILURE:
            before = attempt(lab, server, dataclasses.replace(job, input_of=step.index, last_step=step.index - 1))
            alone = CompileJob(job.arch, ir=before.input, first_stage=step.stage, passes=(step.flag,))
            if before.input and self.same.check(server, alone):
                return alone
        if job.ir:
            return job
        late = step.stage in ("llir", "ptx", "cubin")
        kept = "ttgir" if late else "frontend"
        stop = {"last_stage": "ttgir"} if late else {"last_step": 0}
        made = attempt(lab, server, dataclasses.replace(job, keep=(kept,), **stop)).made
        cell = self.result.failure.cell
        options = {**job.options, "num_ctas": cell.launch.num_ctas if cell.launch else 1}
        rest = CompileJob(job.arch, ir=made.get(kept), first_stage="llir" if late else "ttir", options=options)
        return rest if rest.ir and SameFailure(lab, self.same.failure).check(server, rest) else None

    def shrink_ir(self, session: Session, whole_job: CompileJob) -> Reduction:
        lab, server = self.lab, session.server
        job = self.ir_job(session, whole_job)
        module = job and read_module(lab, server, job.ir or "")
        if not job or not module:
            self.note("there is no repro.mlir: the failure does not come back from IR alone")
            self.folder.discard("repro.mlir")
            return self.result

        def fails(text: str, same: SameFailure = self.same) -> bool:
            return bool(same.check(server, dataclasses.replace(job, ir=lab.blobs.put(text))))

        def printed(case: ir_passes.Module) -> str:
            reprint = CompileJob(job.arch, ir=lab.blobs.put(case.text), keep=("frontend",), last_step=0)
            return without_locations(lab.blobs.text(attempt(lab, server, reprint).made["frontend"]))

        def save(case: ir_passes.Module) -> None:
            self.update(ir=printed(case), passes=job.passes, ops=(start.size[0], case.size[0]))
            self.folder.write("repro.mlir", lit_case(self.result, lab.limits.compile_seconds))

        def progress(search: Search[ir_passes.Module], improved: bool) -> None:
            if improved:
                save(search.best)
            lab.progress.say(f"shrinking the IR: {search.best.size[0]} ops after {search.tried} tries")

        start = ir_passes.Module(module)
        save(start)
        how = {"size": lambda case: case.size, "identity": lambda case: case.text, "on_progress": progress}
        search = self.search(start, lambda case: case if fails(case.text) else None, 1, **how)
        search.run(ir_passes.PASSES)
        best = self.confirmed(search, lambda case: fails(printed(case), SameFailure(lab, self.same.failure)))
        if best is None:
            self.note("repro.mlir fails in the compiler's memory, but did not when it was read back from text")
        save(best or start)
        self.update(tried=self.result.tried + search.tried, minimal=self.result.minimal and search.minimal)
        return self.result
