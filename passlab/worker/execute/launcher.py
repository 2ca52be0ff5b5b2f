"""Takes the place of the launcher that Triton would build for a kernel, and refuses what that would."""

from __future__ import annotations

import ctypes
import functools
import math
import operator
import os
import sys
from collections.abc import Sequence
from typing import Any

from passlab.model.execution import Executed, RunCall
from passlab.model.files import Blobs
from passlab.model.jobs import ReplayJob
from passlab.model.launch import Argument, Buffer, Call, Opaque, Parameter, Scalar
from passlab.model.target import MAX_GRID, Target
from passlab.model.wire import expect
from passlab.worker.capture import arguments, fallbacks
from passlab.worker.capture.frames import caller
from passlab.worker.compile.binary import describe_binary
from passlab.worker.execute.link import Link


class Launcher:
    def __init__(self, link: Link, arch: Target, src: Any, metadata: Any, ptx: str) -> None:
        self._link, self._arch, self._src, self._metadata, self._ptx = link, arch, src, metadata, ptx
        if hasattr(src, "fn"):
            self._parameters = arguments.parameters_of(src)
        else:  # Compiled from a file of IR.
            self._parameters = tuple(Parameter(f"argument {at}", kind) for at, kind in src.signature.items())

    def __call__(self, x: Any, y: Any, z: Any, stream: int, function: int, packed: Any, *rest: Any) -> None:
        about, on_enter, on_exit, *values = rest
        grid = tuple(map(operator.index, (x, y, z)))
        bound = self._bind(values)
        self._ask_for_scratch(math.prod(grid), stream)
        self._refuse_host_pointers(bound)
        if on_enter:
            on_enter(about)
        if min(grid) < 0 or any(side > limit for side, limit in zip(grid, MAX_GRID)):
            raise RuntimeError("Triton Error [CUDA]: invalid argument")
        if math.prod(grid):
            graphs = sys.modules.get("passlab.worker.execute.graphs")
            launch = functools.partial(self._launch, grid, bound)
            if not (graphs and graphs.record(launch)):
                launch()
        if on_exit:
            on_exit(about)

    def _bind(self, values: Sequence[Any]) -> dict[str, Any]:
        if hasattr(self._src, "fn"):
            return arguments.bind(self._src, values)
        if len(values) != len(self._parameters):
            raise TypeError(f"this compiled kernel takes {len(self._parameters)} arguments ({len(values)} given)")
        return {parameter.name: value for parameter, value in zip(self._parameters, values)}

    def _ask_for_scratch(self, programs: int, stream: int) -> None:
        """The emulator brings its own. But the allocator may be missing, or be watched by a test."""
        metadata = self._metadata
        if size := getattr(metadata, "global_scratch_size", 0):
            held = sys.modules["triton.runtime._allocation"]._allocator
            allocate = held.get() if hasattr(held, "get") else held
            allocate(programs * metadata.num_ctas * size, metadata.global_scratch_align, stream)

    def _refuse_host_pointers(self, bound: dict[str, Any]) -> None:
        if "torch" not in sys.modules:
            return
        from passlab.worker.capture import marks

        for position, value in enumerate(bound.values()):
            for tensor in marks.tensors_in(getattr(value, "base", value)):
                if marks.on_host(tensor) and not marks.is_pinned(tensor) and tensor.numel():
                    raise fallbacks.host_pointer(position)

    def _launch(self, grid: tuple[int, ...], bound: dict[str, Any]) -> None:
        """Only a kernel that strays from its arguments is given the other tensors whose addresses are known."""
        addresses = sys.modules.get("passlab.worker.execute.addresses")
        others = addresses.exposed_tensors() if addresses else []
        executed = self._run(grid, bound, (), may_try_again=bool(others))
        if executed.strayed and others:
            executed = self._run(grid, bound, others, may_try_again=False)
        if executed.printed:  # Past Python's own stream, as the driver writes.
            with open(1, "w", closefd=False) as output:
                output.write(executed.printed)
        if executed.error:
            raise (NotImplementedError if executed.is_passlabs else RuntimeError)(executed.error)

    def _run(
        self, grid: tuple[int, ...], bound: dict[str, Any], others: Sequence[Any], may_try_again: bool
    ) -> Executed:
        describer = arguments.Describer()
        described = {name: _describe(describer, value) for name, value in bound.items()}
        for tensor in others:
            describer.describe(tensor)
        with self._link.blobs() as blobs:
            memory = [(ctypes.c_char * size).from_address(at) for at, size in zip(describer.addresses, describer.sizes)]
            buffers = tuple(Buffer(len(each), blobs.put(memoryview(each) if len(each) else b"")) for each in memory)
            job = self._job(Call(grid, described, buffers, caller()), describer.owners, blobs)
            executed = expect(Executed, self._link.ask(RunCall(job, str(blobs.folder), may_try_again, _test())))
            for target, before, after in zip(memory, buffers, executed.outputs):
                if after != before.blob:
                    ctypes.memmove(target, blobs.get(after), before.size)
        return executed

    def _job(self, call: Call, owners: Sequence[Any], blobs: Blobs) -> ReplayJob:
        binary = describe_binary(self._arch, self._metadata._asdict(), {"ptx": blobs.put(self._ptx)}, None, blobs)
        windows = tuple(sys.modules["passlab.worker.execute.addresses"].window_of(each) for each in owners)
        return ReplayJob(
            binary, self._arch, self._parameters, call, 1, 0, share_of_work=math.inf, prints=True, windows=windows
        )


def _describe(describer: arguments.Describer, value: Any) -> Argument:
    argument = describer.describe(value)
    if not isinstance(argument, Opaque):
        return argument
    if value is None or hasattr(value, "data_ptr"):
        return Scalar(0 if value is None else value.data_ptr())
    return Scalar(value.item()) if hasattr(value, "item") else argument


def _test() -> str | None:
    return os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0] or None
