"""Makes torch behave as if it had a GPU: tensors live on the CPU and say that they are on `cuda:0`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import torch
import torch.utils._device as default_device
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from passlab.model.target import Device
from passlab.worker.capture import (
    autocast,
    beyond_modes,
    devices,
    dispatching,
    marks,
    pretend_cuda,
    pretend_nccl,
)
from passlab.worker.capture.checks import Checks
from passlab.worker.capture.comparing import compared
from passlab.worker.capture.dispatching import AsOnGpu
from passlab.worker.capture.frames import is_machinery
from passlab.worker.capture.provenance import Provenance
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

    autocast.install()
    dispatching.watch_registrations()
    beyond_modes.install(enter, dispatch)
    pretend_nccl.install()
    hooks.install(enter, dispatch, observer)
    _entered.enter_context(dispatch())
    _entered.enter_context(enter())
