"""A Python script as a subject. A worker runs it, and records its launches."""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from passlab.ir.parser import parse
from passlab.model.capture import Capture, Stop
from passlab.model.cards import typical_device
from passlab.model.errors import PasslabError
from passlab.model.jobs import STAGES, CaptureJob, CompileJob, Script
from passlab.model.launch import Launch
from passlab.model.messages import (
    Built,
    CompilesAGraph,
    Message,
    NeedsBinary,
    NeedsOutputs,
    Outputs,
    WhatIsWritten,
    Written,
)
from passlab.model.processes import TIME_IS_UP
from passlab.model.seed import Seed
from passlab.model.target import BACKENDS, Device, Target
from passlab.model.transcript import Provenance, ScriptRan, UsersFile
from passlab.model.wire import expect
from passlab.session.children import Children
from passlab.session.clock import ScriptClock
from passlab.session.session import Form, Session, Subject
from passlab.toolchain import cache
from passlab.toolchain.lab import Lab
from passlab.toolchain.process import Ended, Process

KEEP_BYTES = 256 << 20  # The most input that is kept for one call, where there is no GPU.


@dataclass(frozen=True)
class ScriptFile(Subject):
    has_source = True
    reduces_to = frozenset({Form.SCRIPT, Form.IR})

    path: str
    arguments: tuple[str, ...] = ()

    @property
    def script(self) -> Script:
        return Script(self.path, self.arguments)

    def job(self, session: Session, launch: Launch) -> CompileJob:
        return CompileJob(session.arch, launch=launch.key)

    @contextlib.contextmanager
    def open(self, blank: Session) -> Iterator[Session]:
        lab, keep_bytes = blank.lab, KEEP_BYTES if blank.filled else 0
        clock = ScriptClock(lab.limits.script_seconds)

        def answer(asker: Process, question: Message) -> Message | None:
            if isinstance(question, CompilesAGraph):
                clock.allow(lab.limits.compile_seconds)
                return None
            with clock.stopped():
                return _answer(dataclasses.replace(blank, server=asker), question)

        with contextlib.ExitStack() as stack:
            children = stack.enter_context(Children(lab, answer))
            with lab.slots:
                job = CaptureJob(
                    self.script,
                    device_for(lab, blank.arch),
                    keep_bytes,
                    blank.checking,
                    blank.filled,
                    meeting=str(children.listener.folder),
                    site=blank.host.site,
                    inductor_folder=stack.enter_context(cache.work_folder("inductor")),
                )
                try:
                    with children.listener:
                        session = dataclasses.replace(blank, server=stack.enter_context(blank.server.fork(job)))
                        clock.restart(warn=functools.partial(session.server.signal, TIME_IS_UP))
                        capture = follow(session, functools.partial(answer, session.server), clock)
                    capture, servers = children.added_to(_with_the_limit(capture, lab.limits.script_seconds))
                except Ended as ended:
                    capture, servers = Capture((), _killed(session, ended)), {}  # Its launches have gone with it.
            yield dataclasses.replace(session, capture=capture, other_servers=servers)


@dataclass(frozen=True)
class GeneratedScript(ScriptFile):
    """One of passlab's own: a candidate of a reduction, say, or with a seed a program of the fuzzer's."""

    seed: Seed | None = None

    @property
    def provenance(self) -> Provenance | None:
        return self.seed


def parse_script(path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(path.read_bytes(), str(path))
            compile(tree, str(path), "exec", dont_inherit=True)
            return tree
    except OSError as error:
        raise PasslabError(f"cannot read {path}: {error.strerror}") from None
    except SyntaxError as error:
        line = f":{error.lineno}" if error.lineno else ""
        raise PasslabError(f"{path}{line}: syntax error: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise PasslabError(f"{path} is not a Python script: {error}") from None


def device_for(lab: Lab, arch: Target) -> Device:
    """With a GPU at hand the script is told its true size, which often ends up in a constexpr."""
    gpu, typical = lab.gpu(), typical_device(arch)
    if gpu is None or arch.is_amd:
        return typical
    return gpu if gpu.arch == arch else dataclasses.replace(typical, multiprocessors=gpu.multiprocessors)


def follow(
    session: Session, answer: Callable[[Message], Message | None], clock: ScriptClock, on_gpu: bool = False
) -> Capture:
    """Waits for a script to end, answering its questions."""
    try:
        while not isinstance(event := session.server.receive(clock.deadline), Capture):
            with clock.stopped():
                if (reply := answer(event)) is not None:
                    session.server.send(reply)
        return event
    finally:
        _transcribe(session, on_gpu)


def _transcribe(session: Session, on_gpu: bool) -> None:
    host, script = session.host, session.subject.provenance
    if session.lab.transcript and isinstance(script, UsersFile):
        python, printed = host.release.python or sys.executable, session.server.printed()
        session.lab.transcript(
            ScriptRan(script, host.release, session.arch, python, host.site, on_gpu, printed, session.subject.script)
        )


def _answer(session: Session, question: Message) -> Message:
    """The script looks inside a compiled kernel, or needs a call's outputs. It waits, so the work takes its core."""
    if isinstance(question, NeedsOutputs):
        return _outputs(session, question.launch)
    if isinstance(question, WhatIsWritten):
        return _written(session, question.launch)
    cell = session.cell(expect(NeedsBinary, question).launch)
    if cell.arch.backend not in BACKENDS:
        return Built(None, {})
    built = session.compile(session.job(cell, keep=STAGES), own_slot=False)
    return Built(built.binary, built.made, built.exception)


def _front_end(session: Session, launch: Launch) -> str | None:
    """The blob of the IR that says what a launch does. None if it has none, or the script replaces its code."""
    if launch.overridden or launch.arch:
        return None
    job = session.job(session.cell(launch), keep=("frontend",), generic=True, last_step=0)
    key = ("front", session.host.release, session.arch, launch.key)
    return session.lab.once(key, lambda: session.compile(job, own_slot=False).made.get("frontend"))


def _written(session: Session, launch: Launch) -> Written:
    from passlab.checks.analysis import written_by  # Most scripts never ask, and should not wait for the solver.
    from passlab.checks.kernel import Ttir

    ir = _front_end(session, launch)
    if ir is None:
        return Written(tuple(launch.calls[0].tensors), anywhere=True)
    text = session.lab.blobs.text(ir)
    follows_addresses = "tt.int_to_ptr" in text or "!tt.ptr<!tt.ptr" in text
    return Written(tuple(sorted(written_by(Ttir(parse(text), ()), launch))), follows_addresses)


def _outputs(session: Session, launch: Launch) -> Outputs:
    import numpy as np  # It is needed only from here on.

    from passlab.reference.numbers import Undecidable
    from passlab.session.references import References

    lab, ir = session.lab, _front_end(session, launch)
    if ir is None:
        return Outputs(rejected=not (launch.overridden or launch.arch))
    try:
        reference = References.of(lab).reference(ir, launch, launch.calls[0])
    except Undecidable:
        return Outputs()
    buffers = reference.buffers
    changed = [at for at, buffer in enumerate(buffers) if buffer.writer is not None]
    holes = {at: buffers[at].holes_left() for at in changed if not reference.sampled}
    return Outputs(
        {str(at): lab.blobs.put(reference.contents(at)) for at in changed},
        complete=not reference.sampled,
        read=tuple(at for at, buffer in enumerate(buffers) if buffer.is_input),
        reads_unwritten=reference.unwritten_input is not None,
        holes={str(at): lab.blobs.put(flags) for at, flags in holes.items() if flags},
        replaced=tuple(at for at in changed if np.all(buffers[at].written(with_atomics=False))),
        rounding={str(at): 1.0 if reference.precision_of(at).liberty else reference.tolerance_of(at) for at in changed},
    )


def _with_the_limit(capture: Capture, seconds: float) -> Capture:
    if capture.stop is None or capture.stop.timed_out_after is None:
        return capture
    return dataclasses.replace(capture, stop=dataclasses.replace(capture.stop, timed_out_after=seconds))


def _killed(session: Session, ended: Ended) -> Stop:
    if ended.how == "timeout":
        return Stop("", "", timed_out_after=session.lab.limits.script_seconds)
    return Stop("", "", killed_by=ended.how)
