"""Shrinks one failure: its script, then the IR that the guilty pass is given."""

from __future__ import annotations

import dataclasses
import functools
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from passlab.ir.text import without_locations
from passlab.judge.ladder import judge_only_launch
from passlab.judge.options import JudgeOptions
from passlab.model.errors import PasslabError
from passlab.model.files import OutputFolder
from passlab.model.jobs import STAGES, CompileJob
from passlab.model.notes import CannotWriteScript, Note, Shortfall
from passlab.model.outcome import Result
from passlab.model.program import Program
from passlab.model.reduction import Reduction
from passlab.model.status import Status
from passlab.reduce import check, ir_passes, script, source_passes
from passlab.reduce.engine import Pass, Search
from passlab.report.lit_case import lit_case
from passlab.session.programs import bare_program, open_text
from passlab.session.session import Form, Session, Subject, open_session
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.releases import toolchain_for
from passlab.workflows.shrink import running, running_ir, source
from passlab.workflows.shrink.rival import beside_rival
from passlab.workflows.shrink.same_failure import SameFailure

T = TypeVar("T")
Tester = Callable[[Program], Program | None]
FILES = ("repro.py", "repro.mlir")
_SOURCE_SHARE = 0.7  # Of the time limit; the IR gets the rest.


def reduce(
    lab: Lab, subject: Subject, failure: Result, folder: OutputFolder, seconds: float, start: Program | None = None
) -> Reduction:
    """The best case so far is always on disk in `folder`. `start` is the subject as a program, if it is one."""
    folder.claim(*FILES)
    host = lab.host(toolchain_for(failure.cell.release), torch=subject.has_source)
    reducer = _Reducer(lab, host, failure, folder, seconds)
    needs_inputs = failure.status.shows_in_running
    finish = reducer.shrink_running_ir if needs_inputs else reducer.shrink_ir
    with open_session(lab, host, subject, failure.cell.arch, fill=needs_inputs) as session:
        text = reducer.shrink_source(session, start) if Form.SCRIPT in subject.reduces_to else None
        if text is not None:
            open_on = functools.partial(open_text, lab, arch=failure.cell.arch, text=text, fill=needs_inputs)
            with open_on(host) as small:
                alone = judge_only_launch(small, JudgeOptions(save_to=lab.scratch))
                reduced = beside_rival(lab, failure, alone, open_on)
                if reduced.signature == failure.signature:
                    reducer.update(failure=reduced)
                    return finish(small, small.job(reduced.cell))
            reducer.withdraw_script()
        cell = session.counterpart(failure.cell) if Form.IR in subject.reduces_to else None
        return finish(session, session.job(cell)) if cell else reducer.result


class _Reducer:
    def __init__(self, lab: Lab, host: Host, failure: Result, folder: OutputFolder, seconds: float) -> None:
        self.lab, self.host, self.folder = lab, host, folder
        self.same = SameFailure.for_search(lab, failure)
        self.started, self.seconds = time.monotonic(), seconds
        self.result = Reduction(original=failure, failure=failure)

    def update(self, **changes: object) -> None:
        self.result = dataclasses.replace(self.result, **changes)  # type: ignore[arg-type]

    def note(self, note: Note) -> None:
        self.update(notes=(*self.result.notes, note))

    def withdraw_script(self) -> None:
        """For one that failed in the search, and not in its last run, as it stands on disk."""
        self.folder.discard("repro.py")
        original = self.result.original
        self.result = Reduction(original, original, notes=(Shortfall.SCRIPT_FAILS_OTHERWISE,))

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

    def first_program(self, session: Session, given: Program | None, test: Tester, strict: Tester) -> Program | None:
        """The kernel as a script of its own that still fails; or None, with a note that says why."""
        failure = self.result.original
        assert failure.cell.launch
        try:
            if failure.status.shows_in_running:
                start = next(filter(None, map(test, [given] if given else running.starts(session, failure))), None)
            else:
                whole = script.with_arguments(bare_program(session, failure.cell), failure.cell.launch)
                start = test(whole) or strict(whole)
        except PasslabError as error:
            self.note(CannotWriteScript(str(error)))
            return None
        if start is None:
            self.note(Shortfall.SCRIPT_FAILS_OTHERWISE)
        return start

    def shrink_source(self, session: Session, given: Program | None) -> str | None:
        failure = self.result.original
        if failure.status.shows_in_running:
            test = strict = running.tester(self.lab, self.host, failure)
        else:
            test = source.tester(self.lab, self.host, self.same)
            strict = source.tester(self.lab, self.host, SameFailure(self.lab, failure))
        start = self.first_program(session, given, test, strict)
        if start is None:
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
        search.run(source_passes.RUNNING_PASSES if failure.status.shows_in_running else source_passes.PASSES)
        best = self.confirmed(search, strict) or start
        counts = tuple(script.count_statements(each.definitions) for each in (start, best))
        self.update(script=save(best), program=best, statements=counts, tried=search.tried, minimal=search.minimal)
        self.update(checks_result=check.checks_result(self.result.script or ""))
        return self.result.script

    def ir_to_run(self, session: Session, job: CompileJob) -> tuple[str | None, tuple[str, ...]]:
        """The latest IR that is still right, and the flags of the pass that makes it wrong, if one does."""
        failure = self.result.failure
        if failure.step and failure.step.flag:
            return session.input_of(job, failure.step).input, (failure.step.flag,)
        if job.ir and job.first_stage == "llir":
            return job.ir, job.passes
        is_late = failure.guilty is not None or failure.ran
        kept = "ttgir" if is_late else "frontend"
        return session.compile(dataclasses.replace(job, keep=(kept,), last_stage="ttgir")).made.get(kept), ()

    def shrink_running_ir(self, session: Session, job: CompileJob) -> Reduction:
        blob, passes = self.ir_to_run(session, job)
        found = running_ir.start(session, self.result.failure, blob, passes) if blob else None
        if found is None:
            return self.keep_ir(session, blob, passes)
        tester, start = found
        self.update(passes=passes, emulated=tester.failure)
        printed = functools.partial(tester.text, as_printed=True)
        fails_as_printed = functools.partial(tester.fails, as_printed=True)
        return self.search_ir(start, ir_passes.RUNNING_PASSES, tester.fails, fails_as_printed, printed)

    def keep_ir(self, session: Session, blob: str | None, passes: tuple[str, ...]) -> Reduction:
        if blob and (module := session.read_module(blob)):
            text, count = without_locations(self.lab.blobs.text(blob)), ir_passes.count_ops(module)
            self.update(ir=text, passes=passes, ops=(count, count))
            self.note(Shortfall.IR_CANNOT_BE_RUN)
            self.folder.write("repro.mlir", lit_case(self.result, self.lab.limits.compile_seconds))
        return self.result

    def ir_job(self, session: Session, job: CompileJob) -> CompileJob | None:
        """What fails from IR alone: the guilty pass if it does, else the pipeline from the stage before."""
        lab, server, step = self.lab, session.server, self.result.failure.step
        assert step
        if step.flag and self.result.failure.status is Status.COMPILER_FAILURE:
            before = session.input_of(job, step)
            alone = CompileJob(job.arch, ir=before.input, first_stage=step.stage, passes=(step.flag,))
            if before.input and self.same.check(server, alone):
                return alone
        if job.ir:
            return job
        late = step.stage in STAGES[STAGES.index("llir") :]
        kept = "ttgir" if late else "frontend"
        stop = {"last_stage": "ttgir"} if late else {"last_step": 0}
        made = session.compile(dataclasses.replace(job, keep=(kept,), **stop)).made
        rest = CompileJob(job.arch, ir=made.get(kept), first_stage="llir" if late else "ttir", options=job.options)
        return rest if rest.ir and SameFailure(lab, self.same.failure).check(server, rest) else None

    def shrink_ir(self, session: Session, whole_job: CompileJob) -> Reduction:
        lab, server = self.lab, session.server
        job = self.ir_job(session, whole_job)
        module = job and session.read_module(job.ir or "")
        if not job or not module:
            self.note(Shortfall.IR_DOES_NOT_FAIL)
            self.folder.discard("repro.mlir")
            return self.result

        def fails(text: str, same: SameFailure = self.same) -> bool:
            return bool(same.check(server, dataclasses.replace(job, ir=lab.blobs.put(text))))

        def printed(case: ir_passes.Module) -> str:
            reprint = CompileJob(job.arch, ir=lab.blobs.put(case.text), keep=("frontend",), last_step=0)
            return without_locations(lab.blobs.text(session.compile(reprint).made["frontend"]))

        def fails_as_printed(case: ir_passes.Module) -> bool:
            return fails(printed(case), SameFailure(lab, self.same.failure))

        self.update(passes=job.passes)
        start = ir_passes.Module(module)
        return self.search_ir(start, ir_passes.PASSES, lambda case: fails(case.text), fails_as_printed, printed)

    def search_ir(
        self,
        start: ir_passes.Module,
        passes: Sequence[Pass[ir_passes.Module]],
        fails: Callable[[ir_passes.Module], bool],
        fails_as_printed: Callable[[ir_passes.Module], bool],
        printed: Callable[[ir_passes.Module], str],
    ) -> Reduction:
        def save(case: ir_passes.Module) -> None:
            self.update(ir=printed(case), ops=(start.size[0], case.size[0]))
            self.folder.write("repro.mlir", lit_case(self.result, self.lab.limits.compile_seconds))

        def progress(search: Search[ir_passes.Module], improved: bool) -> None:
            if improved:
                save(search.best)
            self.lab.progress.say(f"shrinking the IR: {search.best.size[0]} ops after {search.tried} tries")

        save(start)
        how = {"size": lambda case: case.size, "identity": lambda case: case.text, "on_progress": progress}
        search = self.search(start, lambda case: case if fails(case) else None, 1, **how)
        search.run(passes)
        best = self.confirmed(search, fails_as_printed)
        if best is None:
            self.note(Shortfall.IR_FAILS_ONLY_IN_MEMORY)
        save(best or start)
        self.update(tried=self.result.tried + search.tried, minimal=self.result.minimal and search.minimal)
        return self.result
