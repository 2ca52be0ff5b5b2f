"""Shrinks the IR behind a wrong result or a fault. A candidate states its own call, and is judged on the emulator."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from passlab.ir.text import without_locations
from passlab.ir.tree import kernel_of
from passlab.judge.ladder import judge_cell
from passlab.judge.options import JudgeOptions
from passlab.model.jobs import CompileJob
from passlab.model.outcome import Result
from passlab.reduce import ir_passes
from passlab.reduce.ir_passes import Module
from passlab.session.ir_call import StatedCall, stated_like
from passlab.session.ir_file import own_ir
from passlab.session.session import Session, open_session

ON_EMULATOR = JudgeOptions(emulate=True, explain=False)


@dataclass(frozen=True)
class RunningIr:
    session: Session
    failure: Result  # Of the first case.
    passes: tuple[str, ...]
    call: StatedCall

    def text(self, case: Module, as_printed: bool = False) -> str:
        """`as_printed` is in the release's own syntax, and not the generic one."""
        session, text = self.session, case.text
        if as_printed:
            job = CompileJob(session.arch, ir=session.lab.blobs.put(text), keep=("frontend",), last_step=0)
            text = without_locations(session.lab.blobs.text(session.compile(job).made["frontend"]))
        return f"{self.call.only(ir_passes.argument_names(case)).comments()}\n{text}"

    def judge(self, text: str) -> Result:
        ours, like = self.session, self.failure.cell
        with open_session(ours.lab, ours.host, own_ir(text, self.passes), like.arch, fill=True) as session:
            cell = session.cell(session.capture.launches[0], like.num_warps, like.num_stages)
            return judge_cell(session, cell, ON_EMULATOR)

    def fails(self, case: Module, as_printed: bool = False) -> bool:
        """The symptom counts too, or an edit that takes a wait away would keep any wrong result."""
        result, failure = self.judge(self.text(case, as_printed)), self.failure
        return result.is_compiler_bug and (result.signature, result.symptom) == (failure.signature, failure.symptom)


def start(session: Session, failure: Result, ir: str, passes: tuple[str, ...]) -> tuple[RunningIr, Module] | None:
    """None unless that IR fails in the same way with one of the launch's calls, as comments can state it."""
    launch, module = failure.cell.launch, session.read_module(ir)
    kernel = module and kernel_of(module)
    for given in reversed(launch.calls[-4:]) if launch and module and kernel else ():
        assert launch and module and kernel
        call = stated_like(launch, given, session.lab.blobs.get)
        if call is None or len(call.arguments) != len(kernel.body.arguments):
            continue
        case = ir_passes.with_argument_names(module, [each.name for each in call.arguments])
        running = RunningIr(session, failure, passes, call)
        first = running.judge(running.text(case))
        is_same_fault = failure.ran and first.status is failure.status and not failure.guilty  # In the GPU's words.
        if first.is_compiler_bug and (first.signature == failure.signature or is_same_fault):
            return dataclasses.replace(running, failure=first), case
    return None
