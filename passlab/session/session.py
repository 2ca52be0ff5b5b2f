"""A subject made ready to compile for one release and architecture."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from passlab.model.capture import Capture
from passlab.model.cell import Cell, CellKey
from passlab.model.codec import decode
from passlab.model.errors import PasslabError
from passlab.model.jobs import STAGES, CaptureJob, CompileJob, Policy, Script
from passlab.model.launch import Launch, Location
from passlab.model.target import Device, Target, typical_device
from passlab.model.wire import Message
from passlab.session.axes import Axes
from passlab.session.subject import IrFile, Subject
from passlab.toolchain.attempt import attempt
from passlab.toolchain.lab import Host, Lab
from passlab.toolchain.process import Ended, Process

KEEP_BYTES = 256 << 20  # The most input that is kept for one call, where there is no GPU.


@dataclass(frozen=True)
class Session:
    lab: Lab
    host: Host
    arch: Target
    subject: Subject
    server: Process  # Its forks can compile the launches.
    capture: Capture
    policy: Policy = Policy()
    filled: bool = False  # Its calls have their inputs, with earlier kernels' outputs computed by the reference.

    def cell(self, launch: Launch, warps: int | None = None, stages: int | None = None) -> Cell:
        stages = launch.num_stages if stages is None else stages
        return Cell(self.host.release, self.arch, launch, warps or launch.num_warps, stages)

    def cells(self, axes: Axes) -> list[Cell]:
        """Launches that the grid's options make equal, such as configs that differ only in warps, count once."""
        cells: dict[CellKey, Cell] = {}
        for launch in self.capture.launches:
            for warps, stages in axes.variants():
                cell = self.cell(launch, warps, stages)
                cells.setdefault(cell.key, cell)
        return list(cells.values())

    def job(self, cell: Cell) -> CompileJob:
        assert cell.launch
        options = {"num_warps": cell.num_warps, "num_stages": cell.num_stages}
        if isinstance(self.subject, Script):
            return CompileJob(self.arch, launch=cell.launch.key, options=options, policy=self.policy)
        return CompileJob(
            self.arch,
            ir=self.lab.blobs.put(self.subject.text),
            ir_name=os.path.basename(self.subject.path),
            first_stage="llir" if self.subject.header.num_warps else "ttir",
            passes=self.subject.passes,
            policy=self.policy,
            options={**options, "num_ctas": cell.launch.num_ctas},
        )


def counterpart(session: Session, like: Cell) -> Launch | None:
    """The launch of the same kernel with the same types and constants. Releases spell a few types differently."""
    assert like.launch
    wanted = like.launch

    def distance(launch: Launch) -> int:
        return len(set(launch.parameters) ^ set(wanted.parameters))

    named = [launch for launch in session.capture.launches if launch.kernel == wanted.kernel]
    alike = [launch for launch in named if (launch.constants, launch.num_ctas) == (wanted.constants, wanted.num_ctas)]
    return min(alike, key=distance, default=next((launch for launch in named if launch.refusal), None))


def device_for(lab: Lab, arch: Target) -> Device:
    """With a GPU at hand the script is told its true size, which often ends up in a constexpr."""
    gpu, typical = lab.gpu(), typical_device(arch)
    if gpu is None:
        return typical
    return gpu if gpu.arch == arch else dataclasses.replace(typical, multiprocessors=gpu.multiprocessors)


@contextlib.contextmanager
def open_session(
    lab: Lab,
    host: Host,
    subject: Subject,
    arch: Target,
    policy: Policy = Policy(),
    checking: bool = False,
    fill: bool = False,
) -> Iterator[Session]:
    if isinstance(subject, IrFile):
        header = subject.header
        launch = Launch("ir", "ir", header.kernel or "", None, (), header.num_warps or 4, num_ctas=header.num_ctas)
        yield Session(lab, host, arch, subject, host.process, Capture((launch,)), policy)
        return
    with contextlib.ExitStack() as stack:
        with lab.slots:
            job = CaptureJob(subject, device_for(lab, arch), KEEP_BYTES * fill, checking, fill)
            process = stack.enter_context(host.process.fork("capture", job=job))
            session = Session(lab, host, arch, subject, process, Capture(()), policy, fill)
            try:
                capture = follow(session, lambda event: _answer(session, event), lab.limits.script_seconds)
            except Ended as ended:
                raise PasslabError(_why_ended(subject, ended, process, lab.limits.script_seconds)) from None
        yield dataclasses.replace(session, capture=capture)


def follow(session: Session, answer: Callable[[Message], Message | None], seconds: float) -> Capture:
    """Waits for a script to end, answering its questions. Time spent on answers is not the script's."""
    deadline = time.monotonic() + seconds
    while "capture" not in (event := session.server.receive(deadline)):
        asked = time.monotonic()
        if (reply := answer(event)) is not None:
            session.server.send(reply)
        deadline += time.monotonic() - asked
    return decode(Capture, event["capture"])


def _answer(session: Session, event: Message) -> Message:
    """The script looks inside a compiled kernel, or needs a call's outputs. It waits, so the work takes its core."""
    if "evaluate" in event:
        return _outputs(session, decode(Launch, event["evaluate"]))
    job = dataclasses.replace(session.job(session.cell(decode(Launch, event["build"]))), keep=STAGES)
    built = attempt(session.lab, session.server, job, own_slot=False)
    return {"binary": built.binary, "stages": built.made}


def _outputs(session: Session, launch: Launch) -> Message:
    from passlab.reference.numbers import Undecidable  # NumPy is needed only from here on.
    from passlab.session.references import References

    lab = session.lab
    job = dataclasses.replace(session.job(session.cell(launch)), keep=("frontend",), generic=True, last_step=0)
    key = ("front", session.host.release, session.arch, launch.key)
    ir = lab.once(key, lambda: attempt(lab, session.server, job, own_slot=False).made.get("frontend"))
    if ir is None:
        return {}
    try:
        reference = References.of(lab).reference(ir, launch, launch.calls[0])
    except Undecidable:
        return {}
    changed = (at for at, buffer in enumerate(reference.buffers) if buffer.writer is not None)
    return {
        "outputs": {str(at): lab.blobs.put(reference.contents(at)) for at in changed},
        "complete": not reference.sampled,
    }


def _why_ended(script: Script, ended: Ended, process: Process, seconds: float) -> str:
    if ended.how == "timeout":
        return (
            f"{script.path} timed out: still running after {seconds:g} s. It may be endless, or wait for a result "
            "that is not computed without a GPU; --script-timeout raises the limit"
        )
    return f"{script.path} ended with {ended.how} outside any compile. {process.last_words()}".strip()


def shown(location: Location | None) -> str:
    return f" at {os.path.basename(location.file)}:{location.line}" if location else ""
