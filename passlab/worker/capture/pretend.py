"""Makes torch behave as if it had a GPU: tensors live on the CPU and say that they are on `cuda:0`."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

import torch
import torch.utils._device as default_device
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from passlab.model.target import Device
from passlab.worker.capture import autocast, devices, dispatching, flags, marks, pretend_cuda, pretend_nccl
from passlab.worker.capture.checks import Checks
from passlab.worker.capture.comparing import compared
from passlab.worker.capture.dispatching import AsOnGpu
from passlab.worker.capture.frames import is_machinery
from passlab.worker.capture.provenance import NOT_COMPUTED, Provenance
from passlab.worker.inductor import hooks, modes
from passlab.worker.inductor.observer import Observer

_Tensor = torch._C.TensorBase
_SHARING = {"__array__", "__dlpack__", "numpy"}  # They give an array in the tensor's own memory.
_READS = _SHARING | {"tolist", "__repr__"}  # These bypass the dispatcher, where `tracking` sees every other read.
_FROM_LISTS = {"tensor", "as_tensor", "asarray", "new_tensor"}  # They read the tensors in a list directly.
_COMPARISONS = {"equal", "allclose", "isclose"}
_PROPERTIES = {_Tensor.device: "device", _Tensor.is_cuda: "is_cuda", _Tensor.is_cpu: "is_cpu"}


def _place(device: Any) -> str:
    return "cuda" if isinstance(device, int) else str(device).partition(":")[0]


class Pretending(TorchFunctionMode):
    def __init__(self, checks: Checks) -> None:
        super().__init__()
        self.checks = checks

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        name = getattr(func, "__name__", "")
        if name == "__get__":
            return _property(func, args[0])
        if func is torch.device or name == "_parse_to":
            return func(*[f"cuda:{arg}" if type(arg) is int else arg for arg in args[:1]], *args[1:], **kwargs)
        if name in _TENSOR_METHODS and args and isinstance(args[0], torch.Tensor):
            return _TENSOR_METHODS[name](*args, **kwargs)
        if not modes.graph.is_running:  # Its devices were checked as it was traced.
            devices.refuse_as_a_gpu_would(name, args, kwargs)
        if name in _SHARING:
            marks.set_holes(args[0], None)  # The array may write it.
        if name in _READS and (source := marks.provenance(marks.tensors_in(args))):
            self.checks.note_read(source)
        elif name in _COMPARISONS and (source := marks.provenance(marks.tensors_in((args, kwargs)))):
            return self._compare(func, args, kwargs, source)
        elif name == "data_ptr" and not is_machinery(sys._getframe(1).f_code.co_filename):
            return self.address_of(args[0])
        elif name in ("sort", "argsort") and args and not marks.on_host(args[0]):
            # CUDA keeps ties in order in all but short rows, whether or not it is asked to. The CPU does not.
            args, kwargs = args[:1], {**dict(zip(("dim", "descending"), args[1:])), **kwargs, "stable": True}
        result = _run(func, args, kwargs)
        if name in _FROM_LISTS and args and type(args[0]).__name__ == "ndarray" and not marks.on_host(result):
            result = result.clone()  # On the CPU it shares the array's memory.
        if name in _FROM_LISTS and (source := marks.provenance(marks.tensors_in((args, kwargs)))):
            marks.add_provenance(result, source)
        return result

    def address_of(self, tensor: Any) -> int:
        marks.expose(tensor)
        return int(tensor.data_ptr())

    def _compare(self, func: Any, args: Any, kwargs: dict[str, Any], source: Provenance) -> Any:
        found, expected = [*marks.tensors_in((args, kwargs)), None][:2]
        outcome = compared(found, expected, source)
        if func.__name__ == "isclose":
            result = _run(func, args, kwargs)
            marks.set_provenance(result, outcome)
            return result
        self.checks.note_read(outcome)
        with _disable_current_modes():
            holds = bool(source.made_up) or func(*args, **kwargs)  # True, so that the script goes on.
        if not holds:
            self.checks.note_false_comparison()
        return holds


def _property(getter: Any, tensor: Any) -> Any:
    value = getter(tensor)
    if getattr(getter, "__self__", None) is _Tensor.grad and value is not None and marks.on_host(tensor):
        marks.set_on_host(value)
    name = _PROPERTIES.get(getattr(getter, "__self__", None))
    if name is None or tensor.is_meta or marks.on_host(tensor):
        return value
    return {"device": torch.device("cuda", torch.cuda.current_device()), "is_cuda": True, "is_cpu": False}[name]


def _run(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    inputs = list(marks.tensors_in((args, kwargs)))
    name = getattr(func, "__name__", "")
    if name == "device_put.default":
        return _to(args[0], args[1], copy=True)
    device = kwargs.get("device")
    if device is None and func in default_device._device_constructors():
        device = default_device.CURRENT_DEVICE or (None if inputs and devices.keeps_the_device(name, args) else "cpu")
    if device is None:
        deciding = devices.deciding(name, args, inputs)
        to_host = bool(deciding) and all(map(marks.on_host, deciding))
        to_gpu = any(map(marks.on_gpu, deciding)) and not devices.are_mixed(deciding)
    elif _place(device) == "meta":
        return func(*args, **kwargs)
    else:
        to_host, to_gpu, kwargs["device"] = _place(device) == "cpu", _place(device) == "cuda", "cpu"
        pretend_cuda.note_device(device)
    if pinned := kwargs.get("pin_memory"):
        kwargs["pin_memory"] = False
    to_host, to_gpu = (False, False) if modes.graph.is_running else (to_host, to_gpu)
    marks.making.place = "cpu" if to_host else "cuda"
    result = func(*args, **kwargs)
    if device is not None and any(result is tensor for tensor in inputs):  # As from `torch.as_tensor`.
        return _moved(result, _place(device))
    if name in devices.GIVE_LENGTHS:
        marks.set_on_host(result[1])
    for output in marks.tensors_in(result) if to_host or to_gpu else ():
        (marks.set_on_host if to_host else marks.set_on_gpu)(output)
        if pinned:
            marks.set_pinned(output)
    return result


def _moved(tensor: Any, place: str, **how: Any) -> Any:
    if place == "meta":
        return tensor.to("meta", **how)
    marks.making.place = place = "cuda" if modes.graph.is_running else place
    how["copy"] = how.get("copy", False) or marks.on_host(tensor) != (place == "cpu")
    result = tensor.to(**how)
    if place == "cpu":
        marks.set_on_host(result)
    elif marks.on_host(tensor) or marks.on_gpu(tensor):
        marks.set_on_gpu(result)
    return result


def _to(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    device = kwargs.pop("device", None)
    other = kwargs.pop("other", None)
    if args and isinstance(args[0], torch.Tensor):
        other, args = args[0], args[1:]
    elif args and not isinstance(args[0], torch.dtype):
        device, args = args[0], args[1:]
    if other is not None:
        device, kwargs["dtype"] = _property(_Tensor.device.__get__, other), other.dtype
    if args and not isinstance(args[0], bool):
        kwargs["dtype"], args = args[0], args[1:]
    kwargs.update(zip(("non_blocking", "copy"), args))
    kwargs["dtype"] = kwargs.get("dtype") or tensor.dtype
    pretend_cuda.note_device(device)
    return _moved(tensor, _place(_property(_Tensor.device.__get__, tensor) if device is None else device), **kwargs)


def _type(tensor: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if dtype is None:
        return tensor.type() if marks.on_host(tensor) else tensor.type().replace("torch.", "torch.cuda.")
    if isinstance(dtype, torch.dtype):
        return _to(tensor, dtype)
    place = "cuda" if hasattr(dtype, "on_cpu") or ".cuda." in str(dtype) else "cpu"
    on_cpu = dtype.replace(".cuda.", ".") if isinstance(dtype, str) else getattr(dtype, "on_cpu", dtype)
    return _moved(tensor, place, dtype=torch.empty(0).type(on_cpu).dtype)


def _pin(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    pinned = tensor if marks.is_pinned(tensor) else _moved(tensor, "cpu", copy=True)
    marks.set_pinned(pinned)
    return pinned


_TENSOR_METHODS: dict[str, Callable[..., Any]] = {
    "to": _to,
    "type": _type,
    "type_as": lambda tensor, other: _to(tensor, other),
    "cuda": lambda tensor, device=None, *args, **kwargs: _to(tensor, "cuda" if device is None else device),
    "cpu": lambda tensor, *args, **kwargs: _to(tensor, "cpu"),
    "pin_memory": _pin,
    "is_pinned": lambda tensor, *args, **kwargs: marks.is_pinned(tensor),
    "record_stream": lambda tensor, stream: None,
    "get_device": lambda tensor: -1 if marks.on_host(tensor) else torch.cuda.current_device(),
}

# It is never closed. It keeps the modes alive: torch 2.4 frees one that only its stack holds, when that is set aside.
_entered = contextlib.ExitStack()


def install(
    device: Device,
    checks: Checks,
    new_dispatch_mode: Callable[[Callable[[], Pretending]], AsOnGpu],
    observer: Observer,
    function_mode: type[Pretending] = Pretending,
) -> None:
    pretend_cuda.install(device, checks.note_pretended, checks.note_graph)

    def enter() -> Pretending:
        return function_mode(checks)

    def dispatch() -> AsOnGpu:
        return new_dispatch_mode(enter)

    _follow_into_backward(enter)
    _follow_into_threads(enter, dispatch)
    _follow_into_packing()
    autocast.install()
    dispatching.watch_registrations()
    _mark_arrays_as_the_hosts()
    _give_addresses_of_storages(enter())
    _keep_wrappers_on_the_cpu()
    _run_torchscript_as_python()
    _follow_through_pickles()
    pretend_nccl.install()
    hooks.install(enter, dispatch, observer)
    _entered.enter_context(dispatch())
    _entered.enter_context(enter())


def _follow_into_backward(enter: Callable[[], Pretending]) -> None:
    """A mode is off while it handles `backward`, which is when autograd functions launch their kernels."""
    engine = torch.autograd._engine_run_backward

    def run_backward(*args: Any, **kwargs: Any) -> Any:
        with contextlib.nullcontext() if modes.are_hidden() else enter():
            return engine(*args, **kwargs)

    torch.autograd._engine_run_backward = run_backward


def _follow_into_threads(enter: Callable[[], Pretending], dispatch: Callable[[], AsOnGpu]) -> None:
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


def _give_addresses_of_storages(mode: Pretending) -> None:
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
        if modes.are_hidden() or _place(options.get("device")) != "cuda":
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
