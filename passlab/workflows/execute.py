"""`passlab exec`: runs a command as if the machine had a GPU, and runs each of its launches on the emulator."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence

from passlab.judge.device.workers import Workers
from passlab.model import meeting
from passlab.model.cards import typical_device
from passlab.model.emulation import CannotEmulate, Hazard, MachineFault, Trouble
from passlab.model.errors import Cancelled, Error, PasslabError
from passlab.model.execution import Account, Compiling, Executed, Heading, Incident, RunCall, Took
from passlab.model.jobs import EmulateJob, ExecJob, Replayed
from passlab.model.obstacles import Obstacle
from passlab.model.target import Target, is_emulated
from passlab.model.wire import Channel
from passlab.report.account import cannot_run_words, cuda_error_words
from passlab.toolchain import cache
from passlab.toolchain.lab import Lab
from passlab.toolchain.listener import Listener
from passlab.toolchain.releases import Toolchain

_SET_UP_SECONDS = 60


def execute(lab: Lab, command: Sequence[str], toolchain: Toolchain, arch: Target) -> tuple[int, Account]:
    """Returns the command's exit status, as a shell gives it."""
    if not is_emulated(arch):
        raise PasslabError(
            f"the emulator runs sm_80 to sm_90 and sm_120, and not {arch}; `passlab repro` compiles for it"
        )
    lab.fetch(toolchain)
    lab.progress.close()
    gpu = _Gpu(lab)
    with cache.work_folder("exec") as kept, Listener(lab, gpu.attend) as listener:
        kept = kept or str(lab.scratch)
        job, site = ExecJob(typical_device(arch), os.path.join(kept, "inductor")), toolchain.site
        environment = {"TRITON_CACHE_DIR": os.path.join(kept, "triton"), **os.environ}
        environment |= meeting.invite(str(listener.folder), job, str(site) if site else None, environment)
        status = _run(command, environment)
    for thread in listener.attending:
        thread.join(0.1)
    return 128 - status if status < 0 else status, gpu.account


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    try:
        process = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise PasslabError(f"cannot start {command[0]}: {error.strerror}") from None
    with _passing_on_signals(process):
        return process.wait()


@contextlib.contextmanager
def _passing_on_signals(process: subprocess.Popen[bytes]) -> Iterator[None]:
    """A terminal sends Ctrl-C to the command by itself."""

    def pass_on(number: int, frame: object) -> None:
        if number != signal.SIGINT or not _is_in_the_foreground():
            process.send_signal(number)

    before = {each: signal.signal(each, pass_on) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_in_the_foreground() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


class _Gpu:
    def __init__(self, lab: Lab) -> None:
        self.lab, self.account = lab, Account()
        self._workers, self._lock = Workers(lab), threading.Lock()

    def attend(self, channel: Channel, pid: int) -> None:
        compiling: list[Compiling] = []
        with contextlib.closing(channel), contextlib.suppress(EOFError, OSError, Cancelled):
            while True:
                match message := channel.receive():
                    case RunCall():
                        channel.send(self._run(message))
                    case Compiling(kernel):
                        self._note_crash(compiling if message.failed else ())
                        compiling = [*compiling, message] if kernel else compiling[:-1]
                    case Took():
                        self.account.liberties[message] = None
        self._note_crash(compiling)

    def _note_crash(self, compiling: Sequence[Compiling]) -> None:
        for each in compiling[-1:]:
            self._note(Incident(Heading.CRASH, each.kernel or "", None, each.location), each.location)

    def _run(self, asked: RunCall) -> Executed:
        limits = self.lab.limits
        job = dataclasses.replace(asked.job, hang_seconds=limits.hang_seconds)
        try:
            with self.lab.slots:
                task = EmulateJob(job, limits.memory_bytes, asked.blobs)
                run = self._workers.run(task, job.hang_seconds + _SET_UP_SECONDS)
        except Error as error:
            self._note(Incident(Heading.NOT_RUN, job.binary.name, None, job.call.location, asked.test), None)
            return Executed(error=f"passlab exec cannot run {job.binary.name}: {error}", is_passlabs=True)
        return self._account_for(asked, run)

    def _account_for(self, asked: RunCall, run: Replayed) -> Executed:
        kernel, emulation = asked.job.binary.name, run.emulation

        def note(heading: Heading, what: MachineFault | Hazard | Obstacle, kind: object) -> None:
            self._note(Incident(heading, kernel, what, asked.job.call.location, asked.test), kind)

        fault = run.fault if isinstance(run.fault, MachineFault) else None
        if fault and fault.trouble is Trouble.STRAY and asked.may_try_again:
            return Executed(strayed=True)
        with self._lock:
            self.account.calls[kernel] += 1
        if emulation and emulation.hazard:
            is_shown = emulation.witnesses[-1].outputs is None
            note(Heading.HAZARD if is_shown else Heading.UNSETTLED, emulation.hazard, emulation.hazard.second.location)
        elif emulation and emulation.unsettled:
            note(Heading.UNSETTLED, emulation.unsettled, emulation.unsettled.second.location)
        if fault:
            note(Heading.FAULT, fault, (fault.trouble, fault.site.location))
            return Executed(error=cuda_error_words(kernel, fault), printed=emulation.printed if emulation else "")
        if emulation is None or emulation.programs is not None:
            obstacle = run.not_run or (CannotEmulate.TOO_MANY_THREADS if emulation else CannotEmulate.TOO_SLOW)
            note(Heading.NOT_RUN, obstacle, obstacle)
            return Executed(error=cannot_run_words(kernel, obstacle), is_passlabs=True)
        return Executed(run.outputs, printed=emulation.printed)

    def _note(self, incident: Incident, kind: object) -> None:
        with self._lock:
            first = self.account.incidents.setdefault((incident.heading, incident.kernel, kind), incident)
            first.count += first is not incident
