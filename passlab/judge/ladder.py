"""The fullest verdict on one cell, for commands that try many variants of a case."""

from __future__ import annotations

import contextlib

from passlab.judge.compiling import Judge
from passlab.model.cell import Cell
from passlab.model.errors import PasslabError
from passlab.model.jobs import CompileJob
from passlab.model.outcome import Result, Status
from passlab.session.session import Session, counterpart
from passlab.toolchain.lab import Host


def shows_in_running(failure: Result) -> bool:
    return failure.status in (Status.WRONG_RESULT, Status.GPU_FAULT)


def settle(judge: Judge, cell: Cell, job: CompileJob | None = None) -> Result:
    """Compiles it. If its session has true inputs, also verifies it, and runs it where there is a GPU."""
    result = judge.verdict(cell, job)
    if not judge.session.filled or result.status is not Status.OK:
        return result
    from passlab.judge.device.runs import judge_on_gpu  # NumPy is needed only from here on.
    from passlab.judge.passes import verify

    results = {cell.key: verify(judge, result, job)}
    if gpu := judge.lab.gpu():
        judge_on_gpu(judge.lab, gpu, results, find_lines=judge.explain)
    return results[cell.key]


def verdict_like(host: Host, opening: contextlib.AbstractContextManager[Session], like: Cell) -> Result:
    """The verdict on this release's counterpart of a cell."""
    nothing = Cell(host.release, like.arch, None)
    if not host.knows(like.arch):
        return Result(nothing, Status.REJECTED, f"this release does not know {like.arch}")
    try:
        with opening as session:
            launch = counterpart(session, like)
            if launch is None:
                return Result(nothing, Status.REJECTED, "the script does not reach this launch")
            return settle(Judge(session, explain=False), session.cell(launch, like.num_warps, like.num_stages))
    except PasslabError:
        return Result(nothing, Status.REJECTED, "the script does not run to its end")
