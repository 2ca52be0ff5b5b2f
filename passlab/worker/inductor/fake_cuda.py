"""A few of a tensor's methods first select its device, which a CPU build refuses for CUDA even if the tensor is fake.

Inductor uses them in its decompositions and patterns. Here they are spelled as the operations that they come to.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses import fake_tensor
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode

aten = torch.ops.aten
_NO_END = 2**63 - 1


def install() -> None:
    FakeTensorMode.avoid_device_init = True
    fake_tensor.init_gpu_context = lambda device: None
    for name, method in _METHODS.items():
        setattr(FakeTensor, name, _for_cuda(method, getattr(FakeTensor, name)))


def _for_cuda(method: Callable[..., Any], real: Callable[..., Any]) -> Callable[..., Any]:
    def either(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        return (method if tensor.fake_device.type == "cuda" else real)(tensor, *args, **kwargs)

    return either


def _viewed(tensor: Any, index: Any) -> tuple[Any, list[Any]]:
    """With all but the tensors of an index applied. Those are then listed by axis."""
    items = list(index) if isinstance(index, tuple) else [index]
    items = [torch.tensor(each, device=tensor.device) if isinstance(each, list) else each for each in items]
    named = sum(map(_axes_taken, items))
    axis, indexed = 0, 0
    indices: list[Any] = []
    for item in items:
        if item is None:
            tensor, axis = aten.unsqueeze.default(tensor, axis), axis + 1
            named += 1
        elif item is Ellipsis:
            axis += tensor.dim() - named
        elif isinstance(item, slice):
            if any(each is not None for each in (item.start, item.stop, item.step)):
                stop = _NO_END if item.stop is None else item.stop
                tensor = aten.slice.Tensor(tensor, axis, item.start or 0, stop, item.step or 1)
            axis += 1
        elif isinstance(item, torch.Tensor):
            indices += [None] * (axis - indexed) + [item]
            indexed = axis = axis + _axes_taken(item)
        else:
            tensor, named = aten.select.int(tensor, axis, item), named - 1
    return tensor, indices


def _axes_taken(item: Any) -> int:
    if isinstance(item, torch.Tensor) and item.dtype is torch.bool:
        return int(item.dim())
    return 0 if item is None or item is Ellipsis else 1


def get_item(tensor: Any, index: Any) -> Any:
    view, indices = _viewed(tensor, index)
    return aten.index.Tensor(view, indices) if indices else aten.alias.default(view) if view is tensor else view


def set_item(tensor: Any, index: Any, value: Any) -> None:
    view, indices = _viewed(tensor, index)
    if not isinstance(value, torch.Tensor):
        value = aten.scalar_tensor.default(value, dtype=tensor.dtype, device=tensor.device)
    aten.index_put_.default(view, indices, value) if indices else aten.copy_.default(view, value)


def _contiguous(tensor: Any, memory_format: Any = torch.contiguous_format) -> Any:
    return aten.contiguous.default(tensor, memory_format=memory_format)


_METHODS: dict[str, Callable[..., Any]] = {
    "__getitem__": get_item,
    "__setitem__": set_item,
    "__invert__": aten.bitwise_not.default,
    "contiguous": _contiguous,
    "copy_": aten.copy_.default,
    "item": aten._local_scalar_dense.default,
    "nonzero": aten.nonzero.default,
}
