"""The pool of workers behind one command."""

from __future__ import annotations

import contextlib
import functools
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from passlab.model import meeting, scratch
from passlab.model.cell import Release
from passlab.model.errors import Cancelled, PasslabError, disk_full
from passlab.model.files import Blobs
from passlab.model.jobs import Limits
from passlab.model.messages import (
    DeviceFound,
    Errand,
    FindPtxas,
    HoldRelease,
    KnowsArch,
    Prepare,
    Ptxas,
    ReleaseHeld,
    YesOrNo,
)
from passlab.model.processes import has_ended, kill_session
from passlab.model.target import DEFAULT_ARCHS, Device, Target
from passlab.model.transcript import Transcript
from passlab.model.wire import Channel, expect
from passlab.toolchain import cache, install
from passlab.toolchain.logs import Logs
from passlab.toolchain.process import Ended, Process
from passlab.toolchain.progress import Progress
from passlab.toolchain.releases import Toolchain

T = TypeVar("T")
U = TypeVar("U")
_BOOT = Path(__file__).parent.parent / "worker" / "boot.py"
_FILES_FOR_A_JOB = 16  # Sockets and logs, with room to spare.
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")
# These would flood the logs, change how a failure shows, or keep Triton from compiling at all.
_UNSET = ("MLIR_ENABLE_DUMP", "LLVM_IR_ENABLE_DUMP", "TRITON_REPRODUCER_PATH", "TRITON_INTERPRET", "PYTHONOPTIMIZE")


@dataclass(frozen=True)
class Host:
    """A warm process that has imported one release."""

    process: Process
    release: Release
    site: str | None  # The folder of a release in passlab's cache.
    folder: Path
    python: str
    torch: str | None
    torch_has_cuda: bool
    _known: dict[Target, bool] = field(default_factory=dict)
    _assemblers: dict[Target, Ptxas] = field(default_factory=dict)

    def knows(self, arch: Target) -> bool:
        if arch in DEFAULT_ARCHS and not self.release.python:  # Every released wheel does.
            return True
        if arch not in self._known:
            self._known[arch] = self.process.request(KnowsArch(arch), YesOrNo).yes
        return self._known[arch]

    def require(self, arch: Target) -> None:
        if not self.knows(arch):
            raise PasslabError(f"unknown architecture {arch}: Triton {self.release} does not know it")

    def ptxas(self, arch: Target) -> Ptxas:
        """The assembler that this release uses for `arch`."""
        if arch not in self._assemblers:
            self._assemblers[arch] = self.process.request(FindPtxas(arch), Ptxas)
        return self._assemblers[arch]


@dataclass(frozen=True)
class GpuSearch:
    device: Device | None = None
    trouble: str | None = None


def _allow_open_files(wanted: int) -> None:
    """The usual soft limit, 1,024, is too low for a machine with a hundred cores."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard), hard))


class Lab:
    """Use it in a `with` block. Leaving the block, for any reason, ends every worker."""

    def __init__(
        self, limits: Limits | None = None, progress: Progress | None = None, transcript: Transcript | None = None
    ) -> None:
        self.transcript = transcript  # None unless the user wants to see everything.
        self.limits, self.progress = limits or Limits(), progress or Progress()
        _allow_open_files(_FILES_FOR_A_JOB * self.limits.jobs)
        self._until_closed = contextlib.ExitStack()
        try:
            cache.prune_scratch()
            self.scratch = self._until_closed.enter_context(scratch.new_scratch())
        except OSError as error:
            raise PasslabError(f"cannot make a temporary folder: {error.strerror}; TMPDIR names another") from None
        self.blobs = Blobs.in_scratch(self.scratch)
        self.slots = threading.Semaphore(self.limits.jobs)  # Held by whatever keeps a core busy.
        self._closing = threading.Event()
        self._started: list[subprocess.Popen[bytes]] = []
        self._lock = threading.Lock()
        self._made: dict[Any, Any] = {}
        self._making: dict[Any, threading.Lock] = {}
        self._lasting: set[Any] = set()

    def __enter__(self) -> Lab:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close()
        if full := disk_full(error):
            raise PasslabError(str(full)) from full

    def close(self) -> None:
        self.stop()
        self._until_closed.close()
        self.progress.close()

    @property
    def stopped(self) -> bool:
        """For work in the parent's own threads, which no signal reaches."""
        return self._closing.is_set()

    def stop(self) -> None:
        """Jobs that are under way raise Cancelled. Blobs stay readable."""
        with self._lock:
            self._closing.set()
            started, self._started = self._started, []
        for root in started:
            kill_session(root.pid)
            root.wait()

    def forget(self) -> None:
        """Between jobs: drops the blobs and all that was worked out, and keeps the warm processes."""
        self._made = {key: made for key, made in self._made.items() if key in self._lasting}
        self._making = {}
        scratch.empty_scratch(self.scratch, keep=("log",))

    def script_deadline(self) -> float:
        return time.monotonic() + self.limits.script_seconds

    def once(self, key: Any, make: Callable[[], T], lasting: bool = False) -> T:
        """Calls `make` the first time; threads that ask meanwhile wait for it. `forget` spares what is `lasting`."""
        with self._lock:
            if lasting:
                self._lasting.add(key)
            lock = self._making.setdefault(key, threading.Lock())
        with lock:
            if key not in self._made:
                self._made[key] = make()
            return self._made[key]

    def map(self, function: Callable[[T], U], items: Iterable[T], width: int | None = None) -> list[U]:
        """Runs in threads, which mostly wait for workers. The first exception stops the lab."""
        failures: list[BaseException] = []

        def guarded(item: T) -> U:
            try:
                if self._closing.is_set():
                    raise Cancelled
                return function(item)
            except Exception as error:
                failures.append(error)
                self.stop()
                raise

        try:
            with ThreadPoolExecutor(width or self.limits.jobs) as pool:
                try:
                    return list(pool.map(guarded, items))
                except BaseException:
                    self.stop()
                    raise
        except Exception as error:  # Only with all threads ended is the cause known: it may come from a map within.
            raise next((each for each in failures if not isinstance(each, Cancelled)), error) from None

    def start(self, python: str | None = None, under: Sequence[str] = ()) -> Process:
        """A new root process."""
        ours, theirs = socket.socketpair()
        self._until_closed.enter_context(ours)
        with self._lock, theirs:
            if self._closing.is_set():
                raise Cancelled
            logs = Logs(self.scratch / f"log{uuid.uuid4().hex[:8]}")
            self._until_closed.callback(logs.close)
            command = [*under, python or sys.executable, str(_BOOT), str(theirs.fileno()), str(self.scratch)]
            with logs.path.open("wb") as output:
                root = self._spawn(command, output, theirs)
            self._started.append(root)

        def reap() -> int:
            with contextlib.suppress(subprocess.TimeoutExpired):
                root.wait(5 if under else 0.1)
            kill_session(root.pid)
            return root.wait()

        return Process(Channel(ours, self.scratch), root.pid, logs, reap, self._closing)

    def adopt(self, channel: Channel, pid: int) -> Process:
        """One that another process started, so that how it ends is not known. Its `pid` may pass to a successor."""

        def reap() -> int:
            if process.pid and not has_ended(process.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)
            return 0

        process = Process(channel, pid, Logs(self.scratch / f"log{uuid.uuid4().hex[:8]}"), reap, self._closing)
        return process

    def _spawn(self, command: list[str], output: Any, connection: socket.socket) -> subprocess.Popen[bytes]:
        environment = {name: value for name, value in os.environ.items() if name not in (*_UNSET, meeting.VARIABLE)}
        environment.update(
            TRITON_CACHE_DIR=str(self.scratch / "triton"),
            MPLBACKEND="Agg",
            PYTHONHASHSEED="0",
        )
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        try:
            return subprocess.Popen(
                command, env=environment, pass_fds=[connection.fileno()], start_new_session=True, **streams
            )
        except OSError as error:
            raise PasslabError(f"cannot start {command[0]}: {error.strerror}") from None

    def _root(self, python: str | None, torch: bool) -> Process:
        def make() -> Process:
            root = self.start(python)
            root.send(Prepare(torch))
            try:
                root.receive(time.monotonic() + 300)
            except Ended as ended:
                raise PasslabError(
                    f"{python or sys.executable} did not start as a worker ({ended.how}); "
                    f"it must be Python 3.10 or later. {root.last_words()}"
                ) from None
            return root

        return self.once(("root", python, torch), make, lasting=True)

    def fetch(self, toolchain: Toolchain) -> None:
        """The release is then held, so that no other passlab removes it."""

        def hold(version: str) -> None:
            self._until_closed.enter_context(scratch.held(install.ensure(version, self.progress, self.transcript)))

        if toolchain.version:
            self.once(("release", toolchain), functools.partial(hold, toolchain.version), lasting=True)

    @contextlib.contextmanager
    def open_host(self, toolchain: Toolchain, torch: bool = True) -> Iterator[Host]:
        """Scripts need `torch`; IR does not."""
        self.fetch(toolchain)
        site = str(toolchain.site) if toolchain.site else None
        with self._root(toolchain.python, torch).fork(HoldRelease(site)) as process:
            try:
                held = expect(ReleaseHeld, process.receive())
            except Ended as ended:
                raise PasslabError(f"importing Triton ended with {ended.how}: {process.last_words()}") from None
            release = Release(toolchain.version or held.version, toolchain.python)
            yield Host(process, release, site, Path(held.folder), held.python, held.torch, held.torch_has_cuda)

    def host(self, toolchain: Toolchain, torch: bool = True) -> Host:
        """The same, kept until the lab stops."""

        def make() -> Host:
            return self._until_closed.enter_context(self.open_host(toolchain, torch))

        return self.once(("host", toolchain, torch), make, lasting=True)

    def device_worker(self, task: Errand) -> Process:
        worker = self._root(None, torch=False).fork(task)
        self._until_closed.callback(worker.close)
        return worker

    def gpu(self) -> Device | None:
        return self._search_for_gpu().device

    def gpu_trouble(self) -> str | None:
        """Why a machine that has an NVIDIA driver gave no GPU, in the driver's words."""
        return self._search_for_gpu().trouble

    def _search_for_gpu(self) -> GpuSearch:
        def search() -> GpuSearch:
            if not any(map(os.path.exists, _DRIVER_FILES)):
                return GpuSearch()
            return self.ask_driver()

        return self.once("gpu", search, lasting=True)

    def ask_driver(self) -> GpuSearch:
        with self.device_worker(Errand.DESCRIBE_DEVICE) as process:
            try:
                return GpuSearch(expect(DeviceFound, process.receive(time.monotonic() + 60)).device)
            except Ended as ended:
                return GpuSearch(trouble=f"starting it ended with {ended.how}")
            except PasslabError as error:
                return GpuSearch(trouble=str(error))
