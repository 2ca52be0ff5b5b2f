"""The CPU computes each of torch's operations in full."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from passlab.worker.capture.dispatching import AsOnGpu, is_beyond_the_cpu
from passlab.worker.capture.fillings import UNINITIALISED
from passlab.worker.execute import graphs


class OnCpu(AsOnGpu):
    def compute(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if graphs.is_capturing():
            return graphs.record_operation(functools.partial(_compute, func, args, kwargs), func, args, kwargs)
        return _compute(func, args, kwargs)


def _compute(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    try:
        result = func(*args, **kwargs)
    except RuntimeError as error:
        narrow = [each for each in tree_leaves((args, kwargs)) if _is_narrow(getattr(each, "dtype", each))]
        if not (is_beyond_the_cpu(error) and narrow) or func._schema.is_mutable:
            raise
        return _through_float32(func, args, kwargs, getattr(narrow[0], "dtype", narrow[0]))
    if func.overloadpacket.__name__ in UNINITIALISED and result.layout is torch.strided and not result.is_meta:
        result.untyped_storage().fill_(0)  # So that runs are alike.
    return result


def _is_narrow(dtype: Any) -> bool:
    """A type for which torch has many kernels on the GPU alone."""
    return dtype is torch.float16 or dtype is torch.bfloat16


def _through_float32(func: Any, args: Any, kwargs: dict[str, Any], dtype: Any) -> Any:
    def widened(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return value.float() if _is_narrow(value.dtype) else value
        return torch.float32 if _is_narrow(value) else value

    result = func(*tree_map(widened, args), **tree_map(widened, kwargs))
    return tree_map_only(torch.Tensor, lambda each: each.to(dtype) if each.dtype is torch.float32 else each, result)
