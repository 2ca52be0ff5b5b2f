"""Shrinks the script behind a wrong result or a GPU fault.

A candidate counts only if the reference evaluator can decide it. So no edit is kept that brings in a race, an access
outside a tensor or an undefined value, any of which would "fail" for a reason of its own.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator

from passlab.judge.compiling import Judge
from passlab.judge.ladder import settle
from passlab.model.errors import PasslabError
from passlab.model.launch import Descriptor
from passlab.model.outcome import Result, Status
from passlab.model.program import Program
from passlab.reduce import script
from passlab.reference.memory import OutOfBounds
from passlab.reference.numbers import Undecidable
from passlab.session.programs import bare_program, open_text
from passlab.session.references import References
from passlab.session.session import Session
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Host, Lab


def starts(session: Session, failure: Result) -> Iterator[Program]:
    """The kernel with each of its calls: first with none of the user's data, then with its short index tensors."""
    program, launch = bare_program(session, failure), failure.cell.launch
    assert launch
    for read in (None, session.lab.blobs.get):
        yield from (script.with_data(program, launch, call, read) for call in reversed(launch.calls[-4:]))


def _standing(lab: Lab, result: Result) -> str:
    """Whether the kernel itself is sound. One that is not may be shrunk, but only into one with the same flaw."""
    launch, binary = result.cell.launch, result.binary
    try:
        for call in launch.calls if launch and binary and binary.reference else ():
            assert launch and binary and binary.reference
            References.of(lab).reference(binary.reference, launch, call)
    except Undecidable as error:
        return "outside" if isinstance(error, OutOfBounds) else "undecided"
    return "sound"


def tester(lab: Lab, host: Host, failure: Result) -> Callable[[Program], Program | None]:
    allowed = {"sound", _standing(lab, failure)} - {"undecided"}

    def test(program: Program) -> Program | None:
        plain = dataclasses.replace(program, ending="")
        try:
            with open_text(lab, host, failure.cell.arch, script.render(plain), fill=True) as session:
                if session.capture.stop or len(session.capture.launches) != 1:
                    return None
                cell = session.cell(session.capture.launches[0])
                result = settle(Judge(session, explain=False), cell)
                if result.signature != failure.signature or _standing(lab, result) not in allowed:
                    return None
                facts = attempt(
                    lab, session.server, dataclasses.replace(session.job(cell), facts=True, last_step=0)
                ).facts
        except PasslabError:
            return None
        return dataclasses.replace(program, facts=facts, ending=_check(result))

    return test


def _check(result: Result) -> str:
    """The line that makes the script itself fail on a GPU."""
    error = result.error
    if result.status is Status.GPU_FAULT or error is None or not error.argument.isidentifier():
        return "torch.cuda.synchronize()"
    calls = result.cell.launch.calls if result.cell.launch else ()
    base = ".base" * any(isinstance(call.arguments.get(error.argument), Descriptor) for call in calls)
    value = f"{{{error.argument}}}{base}[{', '.join(map(str, error.index))}].item()"
    if not math.isfinite(error.expected):
        return f"assert str({value}) == '{error.expected}'"
    slack = abs(error.found - error.expected) / 2 if math.isfinite(error.found) else max(abs(error.expected), 1)
    return f"assert abs({value} - {error.expected:.9g}) < {slack:.3g}"
