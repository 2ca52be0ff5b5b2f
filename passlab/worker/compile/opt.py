"""Runs a list of passes on IR text, as triton-opt does."""

from __future__ import annotations

import ctypes
import dataclasses
import gc
import itertools
import os
import tempfile
import traceback
from typing import Any

from passlab.ir.types import shaped
from passlab.model.compiled import Step
from passlab.model.errors import Error, NotBound
from passlab.model.jobs import OptJob, Policy, Product
from passlab.model.messages import BoundPasses, Errand, Finished, Made, Raised, Ready, StepBegun, Traced
from passlab.model.wire import Channel
from passlab.worker import release
from passlab.worker.compile import bindings, stepping
from passlab.worker.compile.job import limit_memory, raised_by_passlab
from passlab.worker.compile.steering import Steering
from passlab.worker.server import flush

_ALLOW_UNREGISTERED = "_ZN4mlir11MLIRContext25allowUnregisteredDialectsEb"
_unused_contexts: list[Any] = []


def run_passes(channel: Channel, job: OptJob) -> None:
    flags = job.flags
    tempfile.tempdir = str(channel.scratch)
    limit_memory(job.memory_bytes)
    os.environ.update(job.environment)
    stepping.from_flags(flags.passes)  # A wrong flag is refused before the IR is read.
    if flags.verify_diagnostics:
        os.environ["MLIR_ENABLE_DIAGNOSTICS"] = "warnings,remarks" if release.version() >= (3, 3) else "1"
    context = _unused_contexts.pop() if _unused_contexts else release.new_context()
    if flags.allow_unregistered:
        _allow_unregistered(context)
    indices = itertools.count()

    def announce(each: stepping.Pass | None, module: Any) -> None:
        if each:
            channel.send(StepBegun(Step("passes", next(indices), each.name, each.flag)))

    def trace(each: stepping.Pass | None, module: Any) -> None:
        if flags.prints_passes:
            channel.send(Traced(channel.blobs.put(_printed(module, dataclasses.replace(job, product=Product.MLIR)))))

    try:
        module = stepping.parse(channel.blobs.text(job.ir), context, job.ir_name)
        trace(None, module)
        module = Steering(Policy(patch=flags.patch), announce, quiet=True, after=trace).run_flags(flags.passes, module)
        text = _printed(module, job)
    except Exception as error:  # A process boundary: the cause is on standard error.
        if isinstance(error, Error) or (raised_by_passlab(error) and not isinstance(error, RuntimeError)):
            raise
        flush()
        channel.send(Raised(str(error), traceback.format_exc()))
    else:
        channel.send(Made("passes", channel.blobs.put(text)))
        flush()
        channel.send(Finished())


def _printed(module: Any, job: OptJob) -> str:
    from triton._C.libtriton import llvm

    if job.product is Product.MLIR:
        return stepping.generic_form(module.str()) if job.flags.generic else str(module.str())
    if job.product is Product.LLVM_IR:
        context = llvm.context()
        return str(llvm.to_module(module, context))
    return _layout_view(module, by_thread=job.product is Product.LAYOUT_BY_THREAD)


def _layout_view(module: Any, by_thread: bool) -> str:
    """Its first line is the layout, as the release prints it."""
    from triton._C import libtriton

    gluon = getattr(libtriton, "gluon_ir", None)
    if gluon is None or not hasattr(gluon, "get_layout_view"):
        raise NotBound("this wheel cannot print a layout's view")
    value, builder = module.get_function("shown").args(0), gluon.GluonOpBuilder(module.context)
    kind = shaped(str(value.get_type()))
    read = builder.get_gluon_layout_from_tensor if kind.container == "tensor" else builder.get_gluon_layout_from_memdesc
    return f"{kind.layout}\n{gluon.get_layout_view(read(value), kind.shape, by_thread)}"


def warm_up(channel: Channel, errand: Errand) -> None:
    """Does once what each fork would."""
    bindings.table()
    _unused_contexts.append(release.new_context())
    gc.freeze()
    channel.send(Ready())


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
