"""Computes one of torch's operations on the CPU as CUDA's kernel would, where the CPU's own is coarser or missing."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from passlab.worker.capture.dispatching import is_beyond_the_cpu, is_for_the_gpu

# Of 16-bit floats, CUDA keeps their sums, and the statistics of a norm, in float32. The CPU rounds at each step.
_ACCUMULATES = re.compile(r".*_backward(_data)?|nll_loss(2d)?_forward|native_(layer|group)_norm|_log_softmax")
_PRODUCTS = ("mm", "bmm", "addmm", "baddbmm")


def computed(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    name = func.overloadpacket.__name__
    if name in _PRODUCTS and func._overloadname.startswith("dtype"):
        return _product_of_another_type(func, args, dict(kwargs))
    if _ACCUMULATES.fullmatch(name) and _can_be_widened(func, args, kwargs) and is_for_the_gpu(args, kwargs):
        like = on_meta(func, args, kwargs)
        if like is not None and torch.Tag.pointwise not in func.tags:
            return _typed_like(_in_float32(func, args, kwargs), like)
    try:
        return func(*args, **kwargs)
    except RuntimeError as error:
        if not (is_beyond_the_cpu(error) and _can_be_widened(func, args, kwargs)):
            raise
    narrow = next(filter(_is_narrow, _types(args, kwargs)))
    wide = _in_float32(func, args, kwargs)
    return tree_map_only(torch.Tensor, lambda each: each.to(narrow) if each.dtype is torch.float32 else each, wide)


def on_meta(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """None where the result's shape depends on values, or the arguments are wrong: the CPU kernel then decides."""

    def shadow(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device="meta")
        return None if isinstance(value, torch._C.Generator) else value

    kwargs = tree_map(shadow, kwargs)
    if any(argument.name == "device" and argument.kwarg_only for argument in func._schema.arguments):
        kwargs["device"] = torch.device("meta")
    try:
        return func(*tree_map(shadow, args), **kwargs)
    except (NotImplementedError, RuntimeError, IndexError, AssertionError):
        return None


def _types(args: Any, kwargs: dict[str, Any]) -> list[Any]:
    return [getattr(each, "dtype", each) for each in tree_leaves((args, kwargs))]


def _is_narrow(dtype: Any) -> bool:
    return dtype is torch.float16 or dtype is torch.bfloat16


def _can_be_widened(func: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    return not func._schema.is_mutable and any(map(_is_narrow, _types(args, kwargs)))


def _widened(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.float() if _is_narrow(value.dtype) else value
    return torch.float32 if _is_narrow(value) else value


def _in_float32(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if func is torch.ops.aten._log_softmax.default:  # Its last argument asks for that widening.
        args = (*args[:2], False)
    return func(*tree_map(_widened, args), **tree_map(_widened, kwargs))


def _typed_like(wide: Any, like: Any) -> Any:
    if isinstance(wide, (tuple, list)):
        return type(wide)(map(_typed_like, wide, like))
    return wide.to(like.dtype) if isinstance(wide, torch.Tensor) and isinstance(like, torch.Tensor) else wide


def _product_of_another_type(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """As with `out_dtype=`."""
    (*factors, dtype), out = args, kwargs.pop("out", None)
    product = func.overloadpacket.default(*map(_widened, factors), **kwargs).to(dtype)
    return product if out is None else out.copy_(product)
