"""Carries the pretended GPU to where torch's modes do not reach: backward passes, threads, hooks, files."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from passlab.worker.capture import autocast, flags, marks
from passlab.worker.capture.dispatching import AsOnGpu
from passlab.worker.capture.frames import is_machinery
from passlab.worker.capture.provenance import NOT_COMPUTED, Provenance
from passlab.worker.inductor import modes


def install(enter: Callable[[], Any], dispatch: Callable[[], AsOnGpu]) -> None:
    _follow_into_backward(enter)
    _follow_into_threads(enter, dispatch)
    _follow_into_packing()
    _mark_arrays_as_the_hosts()
    _give_addresses_of_storages(enter())
    _keep_wrappers_on_the_cpu()
    _run_torchscript_as_python()
    _follow_through_pickles()


def _follow_into_backward(enter: Callable[[], Any]) -> None:
    """A mode is off while it handles `backward`, which is when autograd functions launch their kernels."""
    engine = torch.autograd._engine_run_backward

    def run_backward(*args: Any, **kwargs: Any) -> Any:
        with contextlib.nullcontext() if modes.are_hidden() else enter():
            return engine(*args, **kwargs)

    torch.autograd._engine_run_backward = run_backward


def _follow_into_threads(enter: Callable[[], Any], dispatch: Callable[[], AsOnGpu]) -> None:
    start = threading.Thread.start

    def start_pretending(thread: threading.Thread) -> None:
        run = thread.run

        def run_pretending() -> None:
            autocast.reach_in_this_thread()
            with dispatch(), enter():
                run()

        thread.run = run_pretending  # type: ignore[method-assign]
        start(thread)

    threading.Thread.start = start_pretending  # type: ignore[method-assign, assignment]


def _follow_into_packing() -> None:
    """Autograd saves a tensor from within an operation, and checkpoints and offloading then ask where it is."""
    push = torch._C._autograd._push_saved_tensors_default_hooks

    def push_pretending(pack: Any, unpack: Any) -> None:
        @functools.wraps(pack)
        def pack_pretending(tensor: Any) -> Any:
            with contextlib.nullcontext() if modes.are_hidden() else modes.with_devices_pretended():
                return pack(tensor)

        push(pack if isinstance(pack, torch.fx.GraphModule) else pack_pretending, unpack)

    torch._C._autograd._push_saved_tensors_default_hooks = push_pretending


def _mark_arrays_as_the_hosts() -> None:
    """No mode sees these."""

    def marking(real: Any) -> Callable[..., Any]:
        @functools.wraps(real)
        def make(*args: Any, **kwargs: Any) -> Any:
            tensor = real(*args, **kwargs)
            if not is_machinery(sys._getframe(1).f_code.co_filename) or real.__name__ != "frombuffer":
                marks.set_on_host(tensor)
            return tensor

        return make

    for name in ("from_numpy", "frombuffer", "get_rng_state"):
        setattr(torch, name, marking(getattr(torch, name)))


def _give_addresses_of_storages(mode: Any) -> None:
    """As of their tensors. No mode sees this method."""
    real = torch.UntypedStorage.data_ptr

    def data_ptr(storage: Any) -> int:
        if is_machinery(sys._getframe(1).f_code.co_filename) or storage.device.type != "cpu":
            return int(real(storage))
        with torch._C.DisableTorchFunction(), _disable_current_modes():
            return mode.address_of(torch.empty(0, dtype=torch.uint8).set_(storage))

    torch.UntypedStorage.data_ptr = data_ptr


def _keep_wrappers_on_the_cpu() -> None:
    """No mode sees a tensor subclass take the device of what it wraps, and autograd would then reach for CUDA."""
    real = torch.Tensor._make_wrapper_subclass

    def make(*args: Any, **options: Any) -> Any:
        if modes.are_hidden() or not str(options.get("device")).startswith("cuda"):
            return real(*args, **options)
        return real(*args, **{**options, "device": "cpu"})

    torch.Tensor._make_wrapper_subclass = staticmethod(make)


def _run_torchscript_as_python() -> None:
    """It would see the CPU. But forward-mode AD needs the graphs of torch's own decompositions."""

    def is_enabled(switch: Any) -> bool:
        return any(frame.f_globals.get("__package__") == "torch._decomp" for frame, _ in traceback.walk_stack(None))

    torch.jit._state.EnabledProxy.__bool__ = is_enabled


def _follow_through_pickles() -> None:
    """A file holds no marks, so each tensor that is loaded gets those of all that were saved."""
    pickle, rebuild, saved = torch.Tensor._reduce_ex_internal, torch._utils._rebuild_tensor, [Provenance()]

    def pickle_marked(tensor: Any, protocol: int) -> Any:
        saved[0] |= marks.provenance([tensor])
        if saved[0].made_up:
            flags.SENT.set()
        return pickle(tensor, protocol)

    @functools.wraps(rebuild)
    def rebuild_marked(*layout: Any) -> Any:
        tensor = rebuild(*layout)
        if saved[0].made_up or flags.SENT:
            marks.add_provenance(tensor, saved[0] if saved[0].made_up else NOT_COMPUTED)
        return tensor

    def sharing(real: Any) -> Callable[..., Any]:
        def share(storage: Any, *args: Any, **kwargs: Any) -> Any:
            if getattr(storage, "passlab_provenance", Provenance()).made_up:
                flags.SENT.set()
            storage.passlab_holes = None  # Another process may fill them.
            return real(storage, *args, **kwargs)

        return share

    for name in ("_share_fd_cpu_", "_share_filename_cpu_"):
        setattr(torch.UntypedStorage, name, sharing(getattr(torch.UntypedStorage, name)))

    torch.Tensor._reduce_ex_internal, torch._utils._rebuild_tensor = pickle_marked, rebuild_marked
