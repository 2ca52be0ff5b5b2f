"""The fullest verdict on one cell, for commands that try many variants of a case."""

from __future__ import annotations

from passlab.model.jobs import CompileJob
from passlab.model.outcome import Cell, Result, Status
from passlab.workflows.verdict import Judge


def shows_in_running(failure: Result) -> bool:
    return failure.status in (Status.WRONG_RESULT, Status.GPU_FAULT)


def settle(judge: Judge, cell: Cell, job: CompileJob | None = None) -> Result:
    """Compiles it. If its session has true inputs, also verifies it, and runs it where there is a GPU."""
    result = judge.verdict(cell, job)
    if not judge.session.filled or result.status is not Status.OK:
        return result
    from passlab.workflows.run import judge_on_gpu  # NumPy is needed only from here on.
    from passlab.workflows.verify import verify

    results = {cell.key: verify(judge, result, job)}
    if gpu := judge.lab.gpu():
        judge_on_gpu(judge.lab, gpu, results, find_lines=judge.explain)
    return results[cell.key]
