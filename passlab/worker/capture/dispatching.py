"""Sends each of torch's operations where a GPU's dispatcher would: to the kernel that is registered for CUDA."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from passlab.worker.capture import autocast, generators, marks
from passlab.worker.capture.frames import is_machinery

_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_ONE_TENSOR_FOR_ALL_RANKS = ("_allgather_base_", "_reduce_scatter_base_")
# By the operation's name. Each holds for as long as the library that registered it.
_for_cuda: dict[str, tuple[weakref.ref[Any], Callable[..., Any]]] = {}
called: set[str] = set()  # Those of torch's own operations for which such a kernel ran.


class AsOnGpu(TorchDispatchMode):
    """A subclass says how the CPU computes torch's own operations."""

    supports_higher_order_operators = True

    def __init__(self, reenter: Callable[[], Any]) -> None:
        """`reenter` gives the function mode, which is off while an operation runs."""
        super().__init__()
        self.reenter = reenter

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or torch imports its whole compiler on the first operation.

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # Or torch.compile runs eagerly.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not isinstance(func, torch._ops.OpOverload) or _is_being_traced():  # The first is `cond` and its kind.
            return func(*args, **kwargs)
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented  # A subclass, such as DTensor, first takes itself apart.
        if _for_cuda and (kernel := _cuda_kernel(func, args, kwargs)):
            with autocast.as_at_the_call(), self, self.reenter():
                return kernel(*args, **kwargs)
        if func.namespace == "c10d":
            return self.communicate(func, args, kwargs)
        if func.namespace not in ("aten", "prim", "prims"):  # A custom op, which may launch kernels.
            with autocast.as_at_the_call(), self, self.reenter():
                return func.redispatch(_CPU, *args, **kwargs)
        draws = torch.Tag.nondeterministic_seeded in func.tags and is_for_the_gpu(args, kwargs)
        with torch._C.DisableTorchFunction(), generators.on_the_gpu() if draws else contextlib.nullcontext():
            return func(*args, **kwargs) if func.is_view else self.compute(func, args, kwargs)

    def compute(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def communicate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        with torch._C.DisableTorchFunction():
            if func.overloadpacket.__name__ in _ONE_TENSOR_FOR_ALL_RANKS:  # NCCL takes any shape, and Gloo one.
                flat = args[0].view(-1), args[1].reshape(-1)
                if func.overloadpacket.__name__ == "_allgather_base_" and args[0].element_size() == 1:
                    flat = flat[0].view(torch.uint8), flat[1].view(torch.uint8)  # Gloo has no fp8.
                return args[0], func(*flat, *args[2:], **kwargs)[1]
            return func(*args, **kwargs)


def _is_being_traced() -> bool:
    """On fake tensors, as DTensor and `opcheck` do. That mode lies below every other."""
    return torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.FAKE) is not None


def is_beyond_the_cpu(error: Exception) -> bool:
    """Some types have kernels only for the GPU."""
    return isinstance(error, NotImplementedError) or "not implemented for" in str(error)


def is_for_the_gpu(args: Any, kwargs: dict[str, Any]) -> bool:
    if kwargs.get("device") is not None:
        return marks.making.place == "cuda" and kwargs["device"].type != "meta"
    return any(not (marks.on_host(each) or each.is_meta) for each in marks.tensors_in((args, kwargs)))


def _cuda_kernel(func: Any, args: Any, kwargs: dict[str, Any]) -> Callable[..., Any] | None:
    library, kernel = _for_cuda.get(func.name(), (lambda: None, None))
    if kernel is None or getattr(library(), "m", None) is None or not is_for_the_gpu(args, kwargs):
        return None
    if func.namespace == "aten":
        called.add(func.name())
    if kwargs.get("device") is not None:
        kwargs["device"] = torch.device("cuda", torch.cuda.current_device())
    return functools.partial(kernel, _CPU) if getattr(kernel, "takes_a_keyset", False) else kernel


def _decomposed(name: str, *args: Any, **kwargs: Any) -> Any:
    space, packet, overload = [*re.split(r"::|\.", name), "default"][:3]
    with torch._C.DisableTorchFunction():
        return getattr(getattr(getattr(torch.ops, space), packet), overload).decompose(*args, **kwargs)


def watch_registrations() -> None:
    register = torch.library.Library.impl

    @functools.wraps(register)
    def impl(library: Any, name: Any, function: Any, dispatch_key: str = "", **options: Any) -> None:
        is_own = library.ns == "aten" and is_machinery(sys._getframe(1).f_code.co_filename)
        if dispatch_key == "AutocastCUDA" and not is_own and function is not torch.library.fallthrough_kernel:
            function = autocast.with_its_own_rule(function)
        register(library, name, function, dispatch_key, **options)
        if (dispatch_key or library.dispatch_key) != "CUDA" or is_own or function is torch.library.fallthrough_kernel:
            return
        whole = name.name() if isinstance(name, torch._ops.OpOverload) else name
        whole = (whole if "::" in whole else f"{library.ns}::{whole}").removesuffix(".default")
        kernel = functools.partial(function)
        kernel.takes_a_keyset = options.get("with_keyset", False)  # type: ignore[attr-defined]
        _for_cuda[whole] = weakref.ref(library), kernel
        # With no kernel for the CPU, torch takes a composite operation apart before any mode sees it.
        has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, whole)
        if torch._C._dispatch_has_kernel(whole) and has_kernel(_COMPOSITE) and not has_kernel("CPU"):
            register(library, name, functools.partial(_decomposed, whole), "CPU")

    torch.library.Library.impl = impl
