"""Runs a list of passes on IR text, as triton-opt does."""

from __future__ import annotations

import ctypes
import itertools
import os
import tempfile
import traceback
from typing import Any

from passlab.model.compiled import Step
from passlab.model.jobs import OptJob, Policy
from passlab.model.messages import BoundPasses, Errand, Finished, Made, Raised, StepBegun
from passlab.model.wire import Channel
from passlab.worker import release
from passlab.worker.compile import bindings, stepping
from passlab.worker.compile.job import limit_memory, raised_by_passlab
from passlab.worker.compile.steering import Steering
from passlab.worker.server import flush

_ALLOW_UNREGISTERED = "_ZN4mlir11MLIRContext25allowUnregisteredDialectsEb"


def run_passes(channel: Channel, job: OptJob) -> None:
    flags = job.flags
    tempfile.tempdir = str(channel.scratch)
    limit_memory(job.memory_bytes)
    stepping.from_flags(flags.passes)  # A wrong flag is refused before the IR is read.
    if flags.verify_diagnostics:
        os.environ["MLIR_ENABLE_DIAGNOSTICS"] = "warnings,remarks" if release.version() >= (3, 3) else "1"
    context = release.new_context()
    if flags.allow_unregistered:
        _allow_unregistered(context)
    indices = itertools.count()

    def announce(each: stepping.Pass | None, module: Any) -> None:
        if each:
            channel.send(StepBegun(Step("passes", next(indices), each.name, each.flag)))

    try:
        module = stepping.parse(channel.blobs.text(job.ir), context, job.ir_name)
        module = Steering(Policy(patch=flags.patch), announce, quiet=True).run_flags(flags.passes, module)
        text = stepping.generic_form(module.str()) if flags.generic else module.str()
    except Exception as error:  # A process boundary: the cause is on standard error.
        if raised_by_passlab(error):
            raise
        flush()
        channel.send(Raised(str(error), traceback.format_exc()))
    else:
        channel.send(Made("passes", channel.blobs.put(text)))
        flush()
        channel.send(Finished())


def list_passes(channel: Channel, errand: Errand) -> None:
    table = bindings.table()
    channel.send(BoundPasses({name: tuple(filter(None, table[name].options)) for name in sorted(table)}))


def _allow_unregistered(context: Any) -> None:
    """No binding sets this, but from 3.7 the library exports MLIR's own setter. Before, such ops fail to parse."""
    from triton._C import libtriton

    setter = getattr(ctypes.CDLL(libtriton.__file__), _ALLOW_UNREGISTERED, None)
    if setter is None:
        return
    after_header = id(context) + object.__basicsize__
    if "pybind11" in type(type(context)).__name__:  # It keeps a pointer to the C++ object after the header.
        address = ctypes.c_void_p.from_address(after_header).value
    else:  # nanobind keeps an offset there, and a flag for whether the object or a pointer to it lies at that offset.
        offset, flags = (ctypes.c_int32 * 2).from_address(after_header)
        address = id(context) + offset if flags & 4 else ctypes.c_void_p.from_address(id(context) + offset).value
    setter(ctypes.c_void_p(address), ctypes.c_bool(True))
