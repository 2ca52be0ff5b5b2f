"""Tries a batch of programs. This is the job that a farm runs."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import re
from collections.abc import Iterator

from passlab.generate.novelty import combinations
from passlab.generate.programs import generate
from passlab.ir.scan import MalformedIr
from passlab.judge.compiling import Judge, classify
from passlab.judge.device.runs import judge_on_gpu
from passlab.judge.ladder import settle
from passlab.judge.passes import with_ir
from passlab.model.campaign import LOST, UNDECIDED, VERIFIED, Batch, Hit, Reach, Tried
from passlab.model.capture import Capture
from passlab.model.cell import Cell
from passlab.model.codec import decode
from passlab.model.errors import InternalError
from passlab.model.files import write_file
from passlab.model.jobs import CaptureJob, Script
from passlab.model.outcome import Result, Status
from passlab.model.program import Program
from passlab.model.seed import Seed
from passlab.model.target import Target
from passlab.reduce.script import render
from passlab.reference.numbers import Undecidable
from passlab.session.references import References
from passlab.session.session import KEEP_BYTES, Session, device_for, open_session
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.process import Ended
from passlab.toolchain.releases import toolchain_for

# In Gluon the user chooses the layouts, so a pass that says this, and does not crash, has refused the program.
_REFUSAL = re.compile(r"[Uu]nsupported|not (yet )?(supported|implemented)|NYI|only support|does not support")


class Runner:
    """Captures and compiles one program after another in one process, which is replaced when a program fails.

    A fork for each would repeat Triton's and LLVM's first-use costs. Triage tries each failure again in a fresh one.
    """

    def __init__(self, lab: Lab, host: Host, arch: Target) -> None:
        self.lab, self.host, self.arch = lab, host, arch
        self._session: Session | None = None
        self._count = 0

    def close(self) -> None:
        if self._session:
            with self._session.server:
                self._session = None

    def script(self, program: Program) -> Script:
        """Each gets a new name, since Python keeps source by the name of its file."""
        self._count += 1
        write_file(path := self.lab.scratch / f"program{self._count}.py", render(program))
        return Script(str(path))

    def _capture(self, program: Program) -> Session | None:
        script = self.script(program)
        if self._session is None:
            job = CaptureJob(script, device_for(self.lab, self.arch), KEEP_BYTES)
            server = self.host.process.fork("capture", job=job)
            self._session = Session(self.lab, self.host, self.arch, script, server, Capture(()))
        else:
            self._session.server.send({"script": script})
        try:
            capture = decode(Capture, self._session.server.receive(self.lab.script_deadline())["capture"])
        except Ended:
            self.close()
            return None
        return dataclasses.replace(self._session, capture=capture)

    def compile(self, program: Program) -> Result:
        """A binary comes with the IR that it is judged by, if Triton can read that back.

        A failure is compiled again: pass by pass, and with no reading back, which is no part of a user's compile.
        """
        result = self._compile(program, first=True)
        return self._compile(program, first=False) if result.status is Status.COMPILER_FAILURE else result

    def _compile(self, program: Program, first: bool) -> Result:
        session = self._capture(program)
        if session is None:
            return Result(Cell(self.host.release, self.arch, None), Status.REJECTED, "the script ended early")
        if refused := _refusal(session):
            return refused
        cell = session.cell(session.capture.launches[0])
        job = session.job(cell)
        job = dataclasses.replace(job, keep=("frontend", "ttgir"), generic=True, whole=True) if first else job
        compiled = attempt(self.lab, session.server, job, in_place=True)
        result = classify(cell, compiled, self.lab.limits.compile_seconds)
        if compiled.cause:
            self.close()
            is_gluon = any(step.stage == "glir" for step in compiled.steps)
            if is_gluon and not compiled.cause.crashed and _REFUSAL.search(compiled.cause.message):
                return dataclasses.replace(result, status=Status.REJECTED)
        return with_ir(session, result, compiled) if first and result.status is Status.OK else result


@contextlib.contextmanager
def open_runner(lab: Lab, batch: Batch) -> Iterator[Runner]:
    with contextlib.closing(Runner(lab, lab.host(toolchain_for(batch.release)), batch.arch)) as runner:
        yield runner


def is_exact(lab: Lab, result: Result) -> bool:
    """Whether the program has one right answer, and the reference knows it. Only such a one is safe to run."""
    binary, launch = result.binary, result.cell.launch
    if not (result.status is Status.OK and binary and binary.reference and launch and launch.calls):
        return False
    try:
        reference = References.of(lab).reference(binary.reference, launch, launch.calls[0])
    except Undecidable:
        return False
    # Where a buffer is both read and written, threads of one program can race, which the reference cannot see.
    return reference.precision.exact and not any(
        each.was_read and each.writer is not None for each in reference.buffers
    )


def replay(lab: Lab, host: Host, arch: Target, script: Script, judged: bool = True) -> Result:
    """The verdict of a fresh process, as `passlab repro --verify` gives it."""
    with open_session(lab, host, script, arch, fill=judged) as session:
        judge = Judge(session, lab.scratch, explain=not judged)
        return _refusal(session) or settle(judge, session.cell(session.capture.launches[0]))


def _refusal(session: Session) -> Result | None:
    launches, stop = session.capture.launches, session.capture.stop
    why = launches[0].refusal if launches else stop.message if stop else "it launches nothing"
    return Result(Cell(session.host.release, session.arch, None), Status.REJECTED, why) if why else None


def _judged(runner: Runner, program: Program, result: Result) -> Result:
    lab, binary, launch = runner.lab, result.binary, result.cell.launch
    assert binary and binary.reference and binary.ttgir and launch
    references = References.of(lab)
    final = references.judge_ir(references.reference(binary.reference, launch, launch.calls[0]), binary.ttgir)
    if final.wrong:
        return replay(lab, runner.host, runner.arch, runner.script(program))
    results = {result.cell.key: dataclasses.replace(result, verified=final.right or None)}
    if gpu := lab.gpu():
        judge_on_gpu(lab, gpu, results, find_lines=False)
    return results[result.cell.key]


def _try_one(runner: Runner, batch: Batch, seed: Seed) -> tuple[Result, Reach | Hit | None]:
    lab = runner.lab
    program, draws = generate(seed, batch.originals.get(seed.original))
    result = runner.compile(program)
    if is_exact(lab, result):
        result = _judged(runner, program, result)
    if result.status is Status.OK and result.binary and result.binary.ttgir:
        return result, Reach(seed, draws, tuple(sorted(combinations(References.of(lab).module(result.binary.ttgir)))))
    if not result.status.is_fault or result.status is Status.OUT_OF_RESOURCES:
        return result, None
    gpu = lab.gpu() if result.ran else None
    failure = result.status, result.guilty, result.message
    return result, Hit(seed, batch.release, program, *failure, gpu.name if gpu else None)


def _fate(result: Result) -> str:
    return result.status.value if result.status is not Status.OK else VERIFIED if result.verified else UNDECIDED


def try_batch(lab: Lab, batch: Batch) -> Tried:
    """One program that passlab cannot handle must not end a campaign, nor end it again at every resume."""
    outcomes = []
    with open_runner(lab, batch) as runner:
        for seed in batch.seeds:
            try:
                outcomes.append(_try_one(runner, batch, seed))
            except (InternalError, MalformedIr):
                runner.close()
                if not outcomes and seed == batch.seeds[-1]:
                    raise
    fates = collections.Counter(_fate(result) for result, _ in outcomes)
    fates += collections.Counter({LOST: len(batch.seeds) - len(outcomes)})
    reaches = tuple(found for _, found in outcomes if isinstance(found, Reach))
    hits = tuple(found for _, found in outcomes if isinstance(found, Hit))
    return Tried(batch.number, dict(fates), sum(result.ran for result, _ in outcomes), reaches, hits)
