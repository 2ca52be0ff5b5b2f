"""Runs a recorded call of a compiled kernel, passing arguments as Triton's launcher would."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import time
from collections.abc import Sequence

from passlab.emulator import tensor_map
from passlab.emulator.batch import Geometry
from passlab.emulator.hazards import weigh_conflicts
from passlab.emulator.launch import Launch, Run
from passlab.emulator.program import Program
from passlab.emulator.stops import GaveUp
from passlab.emulator.taps import packed, unpacked
from passlab.model.emulation import CannotEmulate, Emulation
from passlab.model.files import Blobs
from passlab.model.jobs import Replayed, ReplayJob
from passlab.model.passing import CannotLaunch, TensorMap, pack_arguments

WORK = 1 << 32  # For one call, some seconds; the rest of a larger grid is left out.


def emulate(job: ReplayJob, blobs: Blobs) -> Replayed:
    try:
        return _emulate(job, blobs)
    except (GaveUp, CannotLaunch) as stop:
        return Replayed(not_run=stop.obstacle)
    except MemoryError:
        return Replayed(not_run=CannotEmulate.TOO_MUCH_MEMORY)


@functools.lru_cache(2)
def program_of(ptx: str, kernel: str) -> Program:
    return Program(ptx, kernel)


def _emulate(job: ReplayJob, blobs: Blobs) -> Replayed:
    binary, call = job.binary, job.call
    total = math.prod(call.grid) if min(call.grid) > 0 else 0
    program, geometry = (
        program_of(blobs.text(binary.ptx), binary.name),
        Geometry(call.grid, binary.cluster, binary.threads),
    )
    launch = Launch(program, geometry, binary.shared, time.monotonic() + job.hang_seconds)
    names = {tensor.buffer: name for name, tensor in reversed(call.tensors.items())}
    addresses = [
        launch.allocate(names.get(at, "?"), blobs.get(each.blob or ""), window)
        for at, (each, window) in enumerate(itertools.zip_longest(call.buffers, job.windows))
    ]
    sizes = (each * total * geometry.blocks for each in (binary.scratch, binary.profile_scratch))
    scratches = [launch.allocate("scratch memory", size) if size else 0 for size in sizes]
    widths = [each.size for each in program.kernel.parameters]
    launch.parameters = pack_arguments(binary, job.parameters, call, addresses, scratches, widths, _encode)

    launch.feeds = None if job.feeds is None else unpacked(blobs.get(job.feeds))

    launch.prints = job.prints
    programs, work = range(total) if job.programs is None else job.programs, WORK * job.share_of_work
    run = launch.run(programs if math.isinf(work) else _from_the_ends(programs), work=work)
    ours = range(len(program.kernel.variables), len(program.kernel.variables) + len(call.buffers))

    def outputs_of(ended: Run) -> tuple[str, ...]:
        return tuple(
            blobs.put(ended.buffers[at].contents()) if ended.buffers[at].was_written else before.blob or ""
            for at, before in zip(ours, call.buffers)
        )

    sample = tuple(run.programs) if len(run.programs) < total else None
    emulation = (
        Emulation(tapped=blobs.put(packed(run.taps.seen())))
        if run.taps
        else weigh_conflicts(launch, run, ours, outputs_of)
    )
    emulation = dataclasses.replace(emulation, programs=sample, printed="".join(run.printed or ()))
    return Replayed(() if run.fault else outputs_of(run), fault=run.fault, emulation=emulation)


def _from_the_ends(programs: Sequence[int]) -> Sequence[int]:
    """The first and the last programs are the likeliest to go wrong, so they are not among any that are left out."""
    return [*programs[:1], *programs[1:][-1:], *programs[1:-1]]


def _encode(given: TensorMap) -> bytes:
    return tensor_map.encode(
        given.address, given.element, given.shape, given.strides, given.box, given.swizzle, given.pad_with_nan
    )
