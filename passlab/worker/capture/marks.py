"""What capture knows about each tensor's memory. Marks live on the storage, so views and aliases share them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import torch

_NOWHERE: frozenset[str] = frozenset()


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from tensors_in(item)
    elif isinstance(value, dict):
        yield from tensors_in(list(value.values()))


def _storage(tensor: Any) -> Any:
    with torch._C.DisableTorchFunction():
        return tensor.untyped_storage() if torch._C._has_storage(tensor) else None


def origins(tensors: Iterable[Any]) -> frozenset[str]:
    """The launches and skipped operations whose results these tensors would hold, had they been computed."""
    return _NOWHERE.union(*(getattr(_storage(tensor), "passlab_origins", _NOWHERE) for tensor in tensors))


def add_origins(tensor: Any, new: Iterable[str]) -> None:
    if (storage := _storage(tensor)) is not None:
        storage.passlab_origins = getattr(storage, "passlab_origins", _NOWHERE).union(new)


def on_host(tensor: Any) -> bool:
    """Unmarked tensors count as the GPU's: autograd makes gradients where no mode sees them."""
    return getattr(_storage(tensor), "passlab_host", False)


def set_on_host(tensor: Any) -> None:
    if (storage := _storage(tensor)) is not None:
        storage.passlab_host = True
