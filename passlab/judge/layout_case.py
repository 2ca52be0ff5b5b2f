"""Judges a case of `passlab layout prove`: its PTX, run on the emulator, must give what the op's definition does.

The ladder's reference and its tolerances are not needed for one exact op, and ptxas is not run. A case that fails
here goes up the ladder before it is reported, which is a second opinion.
"""

from __future__ import annotations

import dataclasses
import math
import re

import numpy as np

from passlab.generate.lowerings import values
from passlab.generate.lowerings.cases import ELEMENTS, argument_types, has_copies, result_of
from passlab.generate.lowerings.ttgir import kernel_text
from passlab.judge.compiling import UNSUPPORTED, classify
from passlab.judge.device.emulator import EmulatorRunner
from passlab.model.cell import Cell, version_tuple
from passlab.model.compiled import LOWERING_PASS, Binary
from passlab.model.difference import Tolerance
from passlab.model.emulation import MachineFault, Owner, Trouble
from passlab.model.files import Blobs
from passlab.model.jobs import CompileJob, Replayed, ReplayJob
from passlab.model.launch import Argument, Buffer, Call, Parameter, Tensor
from passlab.model.messages import Errand
from passlab.model.outcome import Result
from passlab.model.problems import BreaksDefinition, Faulted, Hazardous, Problem
from passlab.model.program import TORCH_TYPES
from passlab.model.proof import PROVED, TESTED, UNDECIDED, LayoutCase
from passlab.model.reasons import Judged, NotRun, PtxAgrees, Unjudged
from passlab.model.status import Depth, Status
from passlab.reference.numbers import Array
from passlab.toolchain.attempt import Attempt, attempt
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.process import Process

_HAS_NO_LOWERING = r"failed to legalize operation|Unexpected (rank|srcLayout)"


class CaseJudge:
    """Compiles one case after another in a process that they share until one fails."""

    def __init__(self, lab: Lab, host: Host) -> None:
        self.lab, self.host = lab, host
        self._server: Process | None = None

    def close(self) -> None:
        if self._server:
            with self._server:
                self._server = None

    def judge(self, case: LayoutCase) -> Result:
        """A failed assertion leaves no outputs, so the case is then run without it, to tell how it is wrong."""
        if not has_copies(result_of(case)):
            return self._judge(case, checks_copies=False)
        checked = self._judge(case, checks_copies=True)
        if checked.status in (Status.OK, Status.TIMEOUT) or (
            checked.checked_through and not _fails_its_assertion(checked)
        ):
            return checked
        plain = self._judge(case, checks_copies=False)
        if plain.status is not Status.OK:
            return plain
        if checked.checked_through is None:  # It is the assertion that does not compile.
            return Result(plain.cell, Status.OK, reason=Unjudged.COPIES_NOT_CHECKED)
        return _convict(plain, Status.WRONG_RESULT, BreaksDefinition(0, math.prod(result_of(case).shape)))

    def _judge(self, case: LayoutCase, checks_copies: bool) -> Result:
        compiled = self.compile(case, checks_copies)
        if compiled.status is not Status.OK:
            return compiled
        assert compiled.binary
        job, expected = replay_job(self.lab, case, compiled.binary, checks_copies)
        return _verdict(compiled, EmulatorRunner.of(self.lab).run(job), job, expected, self.lab.blobs)

    def compile(self, case: LayoutCase, checks_copies: bool, last_stage: str = "ptx") -> Result:
        """The shared process can name no pass, so what fails there is compiled again in one of its own."""
        lab, release = self.lab, self.host.release
        text = kernel_text(case, version_tuple(release.version)[:2], checks_copies)
        # No case calls libdevice, and reading it would take a third of the time.
        libraries = {"libdevice": str(lab.blobs.path(lab.blobs.put("")))}
        job = CompileJob(
            case.arch,
            ir=lab.blobs.put(text),
            first_stage="llir",
            last_stage=last_stage,
            options={"num_warps": case.warps, "num_ctas": case.ctas, "extern_libs": libraries},
            environment={"TRITON_DISABLE_LINE_INFO": "1"},  # They would be the lines of a file that nobody has.
        )
        self._server = self._server or self.host.process.fork(Errand.SERVE, will_compile=True)
        compiled = attempt(lab, self._server, dataclasses.replace(job, whole=True), in_place=True)
        if compiled.cause:
            self.close()
            compiled = compiled if compiled.ending == "timeout" else attempt(lab, self.host.process, job)
        result = classify(Cell(release, case.arch, None, case.warps), compiled)
        is_declined = result.status is Status.COMPILER_FAILURE and _declines(result, compiled)
        return dataclasses.replace(result, status=Status.REJECTED, guilty=None) if is_declined else result


def fate_of(case: LayoutCase, result: Result) -> str:
    """Accesses that nothing orders were tried in only a few orders, which is no proof. Nor is a slow compile a bug."""
    if not isinstance(result.reason, PtxAgrees):
        return UNDECIDED if result.status in (Status.OK, Status.TIMEOUT) else result.status.value
    return PROVED if case.op.only_moves and not result.reason.harmless_conflicts else TESTED


def _declines(failure: Result, compiled: Attempt) -> bool:
    """Verifiers and lowerings often say by an assertion that they lack a layout."""
    return compiled.step.stage == "parse" or bool(re.search(f"{UNSUPPORTED}|{_HAS_NO_LOWERING}", failure.quote))


def replay_job(lab: Lab, case: LayoutCase, binary: Binary, checks_copies: bool) -> tuple[ReplayJob, Array]:
    """With what `out` must then hold. It starts with each bit the opposite of that."""
    tensors = values.inputs_of(case)
    expected = values.expected_of(case, tensors)
    tensors["out"] = (~expected.view(np.uint8)).view(expected.dtype)
    if checks_copies:
        tensors["expected"] = expected
    types = {name: ELEMENTS[element].in_calls for name, element in argument_types(case).items()}
    arguments: dict[str, Argument] = {
        name: Tensor(TORCH_TYPES[types[name]], (each.size,), (1,), at, 0)
        for at, (name, each) in enumerate(tensors.items())
    }
    buffers = tuple(Buffer(each.nbytes, lab.blobs.put(each.tobytes())) for each in tensors.values())
    parameters = tuple(Parameter(name, f"*{types[name]}") for name in tensors)
    call = Call((len(expected), 1, 1), arguments, buffers)
    job = ReplayJob(binary, case.arch, parameters, call, 1, lab.limits.hang_seconds, share_of_work=math.inf)
    return job, expected


def wrong_elements(run: Replayed, job: ReplayJob, expected: Array, blobs: Blobs) -> int:
    """Those of which any bit is wrong in any run."""
    found = np.frombuffer(blobs.get(run.outputs[job.call.tensors["out"].buffer]), np.uint8)
    differs = found != np.frombuffer(expected.tobytes(), np.uint8)
    return int(differs.reshape(len(expected), -1, expected.itemsize).any(axis=(0, 2)).sum())


def _verdict(compiled: Result, run: Replayed, job: ReplayJob, expected: Array, blobs: Blobs) -> Result:
    if run.not_run:
        return dataclasses.replace(compiled, reason=NotRun(run.not_run))
    emulation = run.emulation
    assert emulation and (run.fault or emulation.programs is None)
    if emulation.witnesses:  # Two orders end differently, and the op has one right result.
        witness = emulation.witnesses[-1]
        problem = Hazardous(witness.hazard, Owner.COMPILER, witness.other_suspects)
        return dataclasses.replace(_convict(compiled, Status.WRONG_RESULT, problem), hazard=witness.hazard)
    if run.fault:
        return _convict(compiled, Status.GPU_FAULT, Faulted(run.fault, None, None, None))
    if wrong := wrong_elements(run, job, expected, blobs):
        return _convict(compiled, Status.WRONG_RESULT, BreaksDefinition(wrong, expected[0].size))
    if emulation.unsettled:
        return dataclasses.replace(compiled, reason=Unjudged.UNSETTLED)
    exactly = Tolerance(0.0, None, 1, len(expected), len(expected))
    reason = PtxAgrees(exactly, False, emulation.harmless)
    return dataclasses.replace(compiled, verified=True, checked_through=Depth.PTX, reason=reason)


def _convict(result: Result, status: Status, problem: Problem) -> Result:
    return dataclasses.replace(
        result,
        status=status,
        message=problem,
        guilty=LOWERING_PASS,
        verified=False if status is Status.WRONG_RESULT else None,
        checked_through=Depth.PTX,
        reason=Judged.ON_EMULATOR,
    )


def _fails_its_assertion(result: Result) -> bool:
    fault = result.message.fault if isinstance(result.message, Faulted) else None
    return isinstance(fault, MachineFault) and fault.trouble is Trouble.ASSERTION
