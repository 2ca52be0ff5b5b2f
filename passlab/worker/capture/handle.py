"""What a script gets in place of Triton's `CompiledKernel`."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable
from typing import Any, Protocol

from passlab.model.compiled import Usage
from passlab.model.files import Blobs
from passlab.model.jobs import BINARY_STAGES, CaptureJob
from passlab.model.launch import Launch
from passlab.model.messages import Built
from passlab.model.target import MAX_THREADS, threads_that_fit
from passlab.worker import release
from passlab.worker.compile.binary import usage_of

# What a kernel that does not compile reports, chosen so that occupancy sums do not divide by zero.
_SHARED_IF_UNKNOWN, _REGISTERS_IF_UNKNOWN = 1024, 32


class Launcher(Protocol):
    """What a handle needs of the recorder that made it."""

    job: CaptureJob
    blobs: Blobs

    def build(self, key: str) -> Built: ...

    def call(self, key: str, src: Any, grid: tuple[Any, ...], stream: int | None, values: Any) -> None: ...


class Handle:
    """Launching it records a call. It is compiled during capture only if the script looks inside."""

    function = module = packed_metadata = launch_enter_hook = launch_exit_hook = None

    def __init__(self, recorder: Launcher, launch: Launch, src: Any, options: dict[str, Any]) -> None:
        self._recorder, self._options, self._arch = recorder, options, launch.arch or recorder.job.device.arch
        self.hash, self.name, self.src = launch.key, launch.kernel, src

    def _init_handles(self) -> None:
        pass

    def launch_metadata(self, *args: Any) -> None:
        pass

    def run(self, x: int, y: int, z: int, stream: int, *rest: Any) -> None:
        self._recorder.call(self.hash, self.src, (x, y, z), stream, rest[5:])  # Five arguments are for hooks.

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        def launch(*values: Any, stream: int | None = None) -> None:
            self._recorder.call(self.hash, self.src, (grid[0], grid[1], grid[2]), stream, values)

        return launch

    @functools.cached_property
    def asm(self) -> dict[str, Any]:
        blobs = self._recorder.blobs
        made = self._recorder.build(self.hash).stages
        texts = {stage: blobs.get(blob) if stage in BINARY_STAGES else blobs.text(blob) for stage, blob in made.items()}
        return collections.defaultdict(str, texts)

    @property
    def kernel(self) -> Any:
        return self.asm[self._arch.binary_stage]

    @functools.cached_property
    def metadata(self) -> Any:
        binary = self._recorder.build(self.hash).binary
        fields = {
            **self._options,
            "name": self.name,
            "hash": self.hash,
            "target": release.target(self._arch),
            "shared": binary.shared if binary else _SHARED_IF_UNKNOWN,
            "global_scratch_size": binary.scratch if binary else 0,
        }
        return collections.namedtuple("KernelMetadata", fields)(**fields)

    @functools.cached_property
    def _usage(self) -> Usage:
        binary = self._recorder.build(self.hash).binary
        return usage_of(self._arch, binary, self._recorder.blobs) if binary else Usage(_REGISTERS_IF_UNKNOWN, 0)

    @property
    def n_regs(self) -> int:
        return self._usage.registers

    @property
    def n_spills(self) -> int:
        return self._usage.spills

    @property
    def n_max_threads(self) -> int:
        return MAX_THREADS if self._arch.is_amd else threads_that_fit(self.n_regs)
