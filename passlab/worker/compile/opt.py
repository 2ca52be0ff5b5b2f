"""Runs a list of passes on IR text, as triton-opt does."""

from __future__ import annotations

import ctypes
import os
import tempfile
from typing import Any

from passlab.model.files import Blobs
from passlab.model.jobs import Policy
from passlab.model.wire import Channel, Message
from passlab.worker import release
from passlab.worker.compile import bindings, stepping
from passlab.worker.compile.job import limit_memory, raised_by_passlab
from passlab.worker.compile.steering import Steering
from passlab.worker.server import flush

_ALLOW_UNREGISTERED = "_ZN4mlir11MLIRContext25allowUnregisteredDialectsEb"


def run_passes(channel: Channel, request: Message) -> None:
    tempfile.tempdir = request["scratch"]
    limit_memory(request["memory_bytes"])
    stepping.from_flags(request["passes"])  # A wrong flag is refused before the IR is read.
    if request["remarks"]:
        os.environ["MLIR_ENABLE_DIAGNOSTICS"] = "warnings,remarks" if release.version() >= (3, 3) else "1"
    blobs = Blobs(request["blobs"])
    context = release.new_context()
    if request["allow_unregistered"]:
        _allow_unregistered(context)
    steering = Steering(Policy(patch=request["patch"]), lambda each, _: channel.send({"running": each and each.name}))
    try:
        module = stepping.parse(blobs.text(request["ir"]), context, request["name"])
        module = steering.run_flags(request["passes"], module)
        text = stepping.generic_form(module.str()) if request["generic"] else module.str()
    except Exception as error:  # A process boundary: the cause is on standard error.
        if raised_by_passlab(error):
            raise
        flush()
        channel.send({"failed": str(error)})
    else:
        channel.send({"output": blobs.put(text)})


def list_passes(channel: Channel, request: Message) -> None:
    table = bindings.table()
    channel.send({"passes": {name: [option for option in table[name].options if option] for name in sorted(table)}})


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
