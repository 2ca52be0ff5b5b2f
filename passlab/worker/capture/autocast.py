"""CUDA's autocast, for tensors that only say that they are on the GPU. It decides the types that kernels are given.

torch's own state says whether it is on, and its own list which operations it covers. But its kernels are reached only
by real CUDA tensors, and cast no others, so these take their place.
"""

from __future__ import annotations

import functools
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from passlab.worker.capture import marks
from passlab.worker.inductor import modes

_KEY = torch._C.DispatchKey.AutocastCUDA
_TO_LOWER = re.compile(
    ".*conv.*|.*mm|.*mv|.*matmul|addr|einsum|linear|linalg_(vec|multi_)dot|prelu|.*_cell|.*attention"
)
_TO_WIDEST = re.compile("addcdiv|addcmul|atan2|bilinear|cross|v?dot|tensordot|grid_sampler|index_put|scatter_add")
_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")  # On CUDA they come to cuDNN's, which is covered.
_aten = torch.library.Library("aten", "IMPL")


class _OwnRule(threading.local):
    is_applied = False


_own_rule = _OwnRule()


def install() -> None:
    covered = torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCUDA")
    names = [each.removeprefix("aten::") for each in covered if each.startswith("aten::") and "cudnn" not in each]
    names += [f"{name}.{overload}" for name in _RECURRENT for overload in ("input", "data")]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # That a kernel is replaced.
        for name, _, overload in (each.partition(".") for each in names):
            operation = getattr(getattr(torch.ops.aten, name), overload or "default")
            _aten.impl(operation, functools.partial(_casting, operation, _rule_for(name)), "AutocastCUDA")
    reach_in_this_thread()


def reach_in_this_thread() -> None:
    """While autocast is off torch excludes the key, which outweighs this."""
    torch._C._dispatch_tls_set_dispatch_key_included(_KEY, True)


def as_at_the_call() -> Any:
    """For the body of a custom op. A dispatch mode finds autocast off, whatever it was."""
    with torch._C._RestorePythonTLSSnapshot():
        is_on = torch.is_autocast_enabled("cuda") and not _own_rule.is_applied
    return torch._C._SetExcludeDispatchKeyGuard(_KEY, not is_on)


def with_its_own_rule(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """As from `register_autocast`, which asks each tensor for its device, and then turns autocast off."""

    def apply(*args: Any, **kwargs: Any) -> Any:
        before, _own_rule.is_applied = _own_rule.is_applied, True
        try:
            with modes.with_devices_pretended():
                return kernel(*args, **kwargs)
        finally:
            _own_rule.is_applied = before

    return apply


def _rule_for(name: str) -> Callable[[list[Any]], Any]:
    if name == "binary_cross_entropy":
        return _refuse
    if name in _RECURRENT:
        return lambda operands: torch.float16
    if _TO_LOWER.fullmatch(name):
        return lambda operands: torch.get_autocast_dtype("cuda")
    return _widest if _TO_WIDEST.fullmatch(name) else lambda operands: torch.float32


def _refuse(operands: list[Any]) -> None:
    raise RuntimeError("binary_cross_entropy and BCELoss are unsafe to autocast; use their forms with logits")


def _widest(operands: list[Any]) -> Any:
    has_float32 = any(each.dtype is torch.float32 for each in operands)
    return torch.float32 if has_float32 else torch.get_autocast_dtype("cuda")


def _is_cast(tensor: Any) -> bool:
    is_elsewhere = marks.on_host(tensor) or tensor.is_meta
    return tensor.is_floating_point() and tensor.dtype is not torch.float64 and not is_elsewhere


def _casting(operation: Any, rule: Callable[[list[Any]], Any], *args: Any, **kwargs: Any) -> Any:
    operands = list(filter(_is_cast, marks.tensors_in((args, kwargs))))
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(_KEY)):
        if operands and not any(isinstance(each, torch.dtype) for each in (*args, *kwargs.values())):
            dtype = rule(operands)
            args, kwargs = tree_map_only(torch.Tensor, lambda x: x.to(dtype) if _is_cast(x) else x, (args, kwargs))
        return operation(*args, **kwargs)
