"""The first rung: compiles a cell, and tells a refusal from a failure."""

from __future__ import annotations

import dataclasses
import re
import threading
from concurrent.futures import Future

from passlab.judge import launching
from passlab.judge.culprit import blame_failure
from passlab.judge.device.assemblers import gpu_name_flag
from passlab.judge.mistakes import dropped_assembly, is_users_mistake, lowers_no_kernel
from passlab.judge.options import JudgeOptions
from passlab.metrics.measure import measure
from passlab.model import resources
from passlab.model.cell import Cell
from passlab.model.compiled import Step
from passlab.model.errors import Cancelled
from passlab.model.jobs import CompileJob, Tracing
from passlab.model.metrics import Metrics, relocated
from passlab.model.outcome import Result
from passlab.model.problems import (
    IrIsForArch,
    IrIsForWarps,
    NoLaunch,
    NoSuchStage,
    NotNvidia,
    Problem,
    Quoted,
    ScriptStopped,
    StillCompiling,
    UnevenCluster,
    UnknownArch,
)
from passlab.model.status import Status
from passlab.model.target import BACKENDS, Target
from passlab.model.transcript import Compiled
from passlab.session.session import Session
from passlab.toolchain.attempt import Attempt
from passlab.toolchain.compiler_output import shorten
from passlab.toolchain.lab import Host

# What a pass says of a layout that it does not support.
UNSUPPORTED = r"[Uu]nsupported|not (yet )?(supported|implemented)|NYI|only support|does not support"


def unknown_arch(host: Host, arch: Target) -> Result:
    return Result(Cell(host.release, arch, None), Status.REJECTED, UnknownArch(arch))


def without_launch(session: Session) -> Result:
    """The one row of a session. If no session has a launch, the command ends with an error instead."""
    if stop := session.capture.stop:
        return Result(session.empty_cell, Status.REJECTED, ScriptStopped(stop), location=stop.location)
    return Result(session.empty_cell, Status.REJECTED, NoLaunch.IN_SCRIPT)


def refusal(session: Session, cell: Cell) -> Result | None:
    """The result of a cell that cannot be given to the compiler at all."""
    assert cell.launch
    own_arch, own_warps = session.subject.built_in(cell.launch)
    problem: Problem
    if cell.launch.refusal:
        problem = Quoted(cell.launch.refusal)
    elif cell.arch.backend not in BACKENDS:
        problem = NotNvidia(cell.arch)
    elif cell.arch != session.arch and not session.host.knows(cell.arch):
        problem = UnknownArch(cell.arch)
    elif own_arch and own_arch != cell.arch:
        problem = IrIsForArch(own_arch)
    elif own_warps and own_warps != cell.num_warps:
        problem = IrIsForWarps(own_warps)
    else:
        return None
    return Result(cell, Status.REJECTED, problem, location=cell.launch.location)


def classify(cell: Cell, compiled: Attempt, generated: bool = False) -> Result:
    """The status that one run of the compiler gives a cell.

    The compiler has `crashed` if it aborted, took a signal, ran out of memory, or if LLVM or ptxas gave an error. Else
    it only declined, with a diagnostic or a Python exception. That is a refusal where the step checks the user's code,
    and a failure anywhere later. A crash is a failure in any step.
    """
    if compiled.cause is None and (mistake := dropped_assembly(compiled)):
        return Result(cell, Status.REJECTED, mistake, location=cell.launch.location if cell.launch else None)
    if compiled.cause is None:
        excess = resources.excess(cell.arch, compiled.binary) if compiled.binary else None
        return Result(cell, Status.OUT_OF_RESOURCES if excess else Status.OK, excess, binary=compiled.binary)
    step, cause = compiled.step, compiled.cause
    result = Result(
        cell,
        Status.COMPILER_FAILURE,
        cause.problem,
        location=cause.location,
        step=step,
        ending=compiled.ending,
        log=shorten(f"{compiled.log.strip()}\n{compiled.exception}"),
    )
    if isinstance(cause.problem, StillCompiling):
        return dataclasses.replace(result, status=Status.TIMEOUT)
    if not cause.crashed and (_checks_the_user(step) or (generated and _declines_gluon_layout(compiled))):
        return dataclasses.replace(result, status=Status.REJECTED)
    if step.stage == "cubin" and _says(cause.problem, resources.TOO_BIG):
        return dataclasses.replace(result, status=Status.OUT_OF_RESOURCES)
    if step.stage == "cubin" and "ptxas" in compiled.exception:  # A program of its own, so it has failed alone.
        return dataclasses.replace(result, guilty="ptxas", confirmed=True)
    return dataclasses.replace(result, guilty=step.name)


def _says(problem: Problem, pattern: str) -> bool:
    """Whether the compiler's own words hold the pattern."""
    return isinstance(problem, Quoted) and re.search(pattern, problem.text) is not None


def _checks_the_user(step: Step) -> bool:
    """Gluon's passes check the user's layouts, as the front end checks types."""
    return step.stage in ("frontend", "parse") or (step.name or "").startswith("gluon-")


def _declines_gluon_layout(failed: Attempt) -> bool:
    """The fuzzer draws layouts freely, and any pass may decline one."""
    assert failed.cause
    return any(step.stage == "glir" for step in failed.steps) and _says(failed.cause.problem, UNSUPPORTED)


class Compiler:
    """Compiles the cells of one session, from any thread. Cells whose TTGIR is the same are lowered once."""

    def __init__(self, session: Session, options: JudgeOptions) -> None:
        self.session, self.options = session, options
        self._lowered: dict[str, Future[Result]] = {}
        self._lock = threading.Lock()

    def compile(self, cell: Cell) -> Result:
        if refused := refusal(self.session, cell):
            return refused
        compiled = self._compile_in_one_go(cell) if self.session.in_place else self._compile_by_pass(cell)
        return launching.unless_refused(compiled)

    def _compile_by_pass(self, cell: Cell) -> Result:
        job = self.session.job(cell, keep=("frontend", "ttgir"))
        watched = dataclasses.replace(job, measure=self.options.measure, tracing=self.options.tracing)
        ours: Future[Result] = Future()
        lowering = ours

        def should_lower(key: str) -> bool:
            nonlocal lowering
            with self._lock:
                lowering = self._lowered.setdefault(key, ours)
            return lowering is ours

        try:
            is_traced = self.options.tracing is not Tracing.NONE
            compiled = self.session.compile(watched, should_lower=None if is_traced else should_lower)
            if lowering is ours:
                ours.set_result(self._result(cell, job, compiled))
        finally:
            if not ours.done():  # Others may be waiting for it.
                ours.set_exception(Cancelled())
        result = dataclasses.replace(lowering.result(), cell=cell)
        transcribe(self.session, job, result, compiled, shares_lowering=lowering is not ours)
        return result

    def _compile_in_one_go(self, cell: Cell) -> Result:
        """There is no second try in such a session, so this one also keeps the IR that results are judged by.

        A failure names no pass, and may come from reading IR back, which is no part of a user's compile.
        """
        compiled = self.session.compile(self.session.job(cell, keep=("frontend", "ttgir"), generic=True, whole=True))
        result = classify(cell, compiled, self.options.generated)
        return with_ir(self.session, result, compiled) if result.status is Status.OK else result

    def _result(self, cell: Cell, job: CompileJob, compiled: Attempt) -> Result:
        assert cell.launch
        result = classify(cell, compiled, self.options.generated)
        if result.status.is_bug and cell.launch.num_ctas.bit_count() > 1:
            result = Result(cell, Status.REJECTED, UnevenCluster(cell.launch.num_ctas), location=cell.launch.location)
        if result.status.is_bug and job.launch and is_users_mistake(self.session.lab.blobs, cell.launch, job, compiled):
            result = dataclasses.replace(result, status=Status.REJECTED, guilty=None, confirmed=None)
        if result.status.is_bug and lowers_no_kernel(self.session.lab.blobs, job, compiled):
            result = Result(cell, Status.REJECTED, NoLaunch.NO_KERNEL)
        result = _unless_off_target(self.session, result)
        if self.options.explain and result.status in (Status.COMPILER_FAILURE, Status.TIMEOUT):
            result = blame_failure(self.session, result, job, compiled, self.options.saved_folder)
        location = self.session.subject.in_users_terms(result.location)
        diagnoses = tuple(dict.fromkeys(compiled.diagnoses))
        metrics = self._metrics(cell, compiled) if result.binary else None
        return dataclasses.replace(
            result, location=location, diagnoses=diagnoses, metrics=metrics, trace=tuple(compiled.trace)
        )

    def _metrics(self, cell: Cell, compiled: Attempt) -> Metrics | None:
        made = compiled.made
        if not compiled.binary or "allocated" not in made:
            return None
        blobs = (made.get("ttgir", made["frontend"]), made["allocated"], compiled.binary.ptx)
        metrics = measure(cell.arch, compiled.binary, *map(self.session.lab.blobs.text, blobs))
        return relocated(metrics, self.session.subject.in_users_terms)


def _unless_off_target(session: Session, result: Result) -> Result:
    cell, launch = result.cell, result.cell.launch
    if not (result.status.is_bug and launch and (why := session.subject.off_target(launch, cell.arch, result.log))):
        return result
    said = result.message.text.partition("\n")[0][:200] if isinstance(result.message, Quoted) else ""
    return Result(cell, Status.REJECTED, dataclasses.replace(why, said=said), location=result.location, log=result.log)


def with_ir(session: Session, result: Result, compiled: Attempt, is_ttgir: bool = False) -> Result:
    """Gives the binary what a run is judged by. `compiled` has kept the front end's IR and the TTGIR, both generic."""
    assert result.binary
    ttgir = compiled.made.get("frontend" if is_ttgir else "ttgir")
    binary = dataclasses.replace(result.binary, reference=compiled.made["frontend"], ttgir=ttgir)
    if not result.cell.arch.is_amd:
        ptxas = session.host.ptxas(result.cell.arch)
        binary = dataclasses.replace(binary, ptxas=ptxas.version, ptxas_path=ptxas.path)
    return dataclasses.replace(result, binary=binary)


def compile_to_stage(session: Session, cell: Cell, stage: str, generic: bool) -> tuple[Result, str | None]:
    """Compiles no further than `stage`, and gives the blob of its output too, if it got that far."""
    if refused := refusal(session, cell):
        return refused, None
    job = session.job(cell, last_stage=stage, keep=(stage, "frontend"), passes=(), generic=generic)
    is_given = (stage, job.first_stage) in (("ttir", "ttgir"), ("ttgir", "llir"))
    compiled = session.compile(dataclasses.replace(job, last_step=0) if is_given else job)
    blob = compiled.made.get("frontend" if is_given else stage)
    if compiled.cause or dropped_assembly(compiled):
        result, blob = _unless_off_target(session, classify(cell, compiled)), None
    else:
        result = Result(cell, Status.OK) if blob else Result(cell, Status.REJECTED, NoSuchStage(stage))
    transcribe(session, job, result, compiled)
    return result, blob


def trace_passes(session: Session, cell: Cell) -> Result:
    """Compiles as far as there are passes."""
    if refused := refusal(session, cell):
        return refused
    job = session.job(cell, last_stage="llir", tracing=Tracing.ALL)
    compiled = session.compile(job)
    result = dataclasses.replace(_unless_off_target(session, classify(cell, compiled)), trace=tuple(compiled.trace))
    transcribe(session, job, result, compiled)
    return result


def transcribe(
    session: Session, job: CompileJob, result: Result, compiled: Attempt, shares_lowering: bool = False
) -> None:
    transcript, subject = session.lab.transcript, session.subject.provenance
    if transcript is None or subject is None:
        return
    ptxas: tuple[str, ...] = ()
    if result.guilty == "ptxas" and "ptx" in compiled.made:
        ptxas = session.host.ptxas(result.cell.arch).path, gpu_name_flag(session.lab.blobs.text(compiled.made["ptx"]))
    num_ctas = job.options["num_ctas"]
    is_other = any(each.key == job.launch and each.num_ctas != num_ctas for each in session.capture.launches)
    other_ctas = num_ctas if is_other else None
    launches = tuple(each for each in session.capture.launches if each.kernel == result.cell.kernel)
    transcript(Compiled(subject, job, result, compiled.printed, shares_lowering, ptxas, other_ctas, launches))
