"""Lets a script use tensors of any size without the memory or the time.

Small operations run on the CPU. For a costly one, torch's meta kernels give the shapes, and its results are mapped
but never touched: they read as zeros and take no memory. They are ordinary CPU tensors with real addresses, so
autograd, aliasing and alignment work as usual, which is not so for meta or fake tensors.
"""

from __future__ import annotations

import functools
import math
import mmap
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map

from passlab.worker.capture import marks, tracking
from passlab.worker.capture.as_cuda import computed, on_meta
from passlab.worker.capture.checks import Checks
from passlab.worker.capture.dispatching import AsOnGpu, is_beyond_the_cpu
from passlab.worker.capture.fillings import UNINITIALISED, Operation, takes_only_a_shape
from passlab.worker.capture.provenance import NOT_COMPUTED

_MAP_NORESERVE = 0x4000
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "convolution", "_int_mm", "_scaled_mm"}
_GROWING = {"repeat", "index", "index_select", "embedding", "constant_pad_nd", "new_zeros", "new_ones", "new_full"}
_SIZED_BY_NUMBERS = {"arange", "eye", "linspace", "logspace", "randperm"}
_ZEROS = UNINITIALISED | {"zeros", "zeros_like", "new_zeros"}
# Multiply-adds that a matrix product may cost for each element that an operation may touch.
_PRODUCT_ALLOWANCE = 16


class SkipLargeOps(AsOnGpu):
    def __init__(self, checks: Checks, max_elements: int, reenter: Callable[[], Any]) -> None:
        super().__init__(reenter)
        self.checks, self.max_elements = checks, max_elements

    def communicate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return tracking.across_ranks(func, args, functools.partial(super().communicate, func, args, kwargs))

    def compute(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = func.overloadpacket.__name__
        inputs = list(marks.tensors_in((args, kwargs)))
        if str(kwargs.get("device")) == "meta" or any(tensor.is_meta for tensor in inputs):
            return func(*args, **kwargs)
        if name == "resize_" and not args[0].untyped_storage().resizable():  # It was never computed.
            self._make_room(args[0], math.prod(args[1]))
        is_costly = self._costly(name, func, args, inputs)
        operation = Operation(func, args, kwargs, self.max_elements, is_costly)
        result = _spared(func, args, kwargs) if is_costly else None
        skipped = result is not None
        if result is None:
            try:
                result = computed(func, args, kwargs)
            except (NotImplementedError, RuntimeError) as error:
                result = _spared(func, args, kwargs) if _beyond_the_cpu(error) else None
                if result is None:
                    raise
                skipped = True
            if name in UNINITIALISED:
                result.untyped_storage().fill_(0)
        operation.mark(result)
        tracking.track(self.checks, func, args, inputs, result, skipped and name not in _ZEROS)
        return result

    def _make_room(self, tensor: Any, elements: int) -> None:
        if (tensor.storage_offset() + elements) * tensor.element_size() > tensor.untyped_storage().nbytes():
            tensor.set_(_untouched(torch.empty(elements, dtype=tensor.dtype, device="meta")))
            marks.set_provenance(tensor, NOT_COMPUTED)

    def _costly(self, name: str, func: Any, args: Any, inputs: list[Any]) -> bool:
        sizes = [tensor.numel() for tensor in inputs]
        if sum(sizes) > 4 * self.max_elements or max(sizes, default=0) > self.max_elements:
            return True
        if name in _PRODUCTS or "attention" in name:
            left, right = sorted(inputs, key=lambda tensor: -tensor.numel())[:2]
            return left.numel() * max(right.shape[-2:]) > _PRODUCT_ALLOWANCE * self.max_elements
        if torch.Tag.pointwise in func.tags:
            return _broadcast_size(inputs) > self.max_elements
        if inputs and name not in _GROWING and name not in UNINITIALISED:
            return False
        numbers = [abs(arg) for arg in args if isinstance(arg, (int, float)) and name in _SIZED_BY_NUMBERS]
        lists = [arg for arg in args if isinstance(arg, (list, tuple)) and all(isinstance(n, int) for n in arg)]
        made = math.prod(max(n, 1) for n in (lists[0] if lists else numbers)) ** (2 if name == "eye" else 1)
        given = 1 if takes_only_a_shape(name) else math.prod(sizes)
        return made * given > self.max_elements and _result_size(func, args) > self.max_elements


def _beyond_the_cpu(error: Exception) -> bool:
    """An unusual operation may also grow more than was foreseen."""
    return is_beyond_the_cpu(error) or "can't allocate memory" in str(error)


def _broadcast_size(inputs: list[Any]) -> int:
    rank = max((tensor.dim() for tensor in inputs), default=0)
    shapes = [(1,) * (rank - tensor.dim()) + tuple(tensor.shape) for tensor in inputs]
    return math.prod(max(sides) for sides in zip(*shapes))


def _result_size(func: Any, args: Any) -> int:
    result = on_meta(func, args, {})
    return max((tensor.numel() for tensor in marks.tensors_in(result)), default=0)


def _spared(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    if torch.Tag.inplace_view in func.tags:
        return None
    schema = func._schema
    given = {**{argument.name: value for argument, value in zip(schema.arguments, args)}, **kwargs}
    written = [given[each.name] for each in schema.arguments if each.alias_info and each.name in given]
    if written and len(written) == len(schema.returns):
        return written[0] if len(written) == 1 else tuple(written)
    result = on_meta(func, args, kwargs)
    return tree_map(lambda value: _untouched(value) if isinstance(value, torch.Tensor) else value, result)


def _untouched(shadow: Any) -> Any:
    size = max(shadow.untyped_storage().nbytes(), 1)
    memory = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    storage = torch.frombuffer(memory, dtype=torch.uint8).untyped_storage()
    return torch.empty(0, dtype=shadow.dtype, device="cpu").set_(storage, 0, shadow.shape, shadow.stride())
