"""What capture knows about each tensor's memory. Marks live on the storage, so views and aliases share them."""

from __future__ import annotations

import dataclasses
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from passlab.worker.capture import flags
from passlab.worker.capture.holes import Holes
from passlab.worker.capture.provenance import NOT_COMPUTED, Provenance, merged

# The storages whose address the script has taken, by their `id`. A kernel can reach them without being given them.
exposed: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


class _Making(threading.local):
    place = "cpu"  # What the `device` of the call that is under way stood for.


making = _Making()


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


def provenance(tensors: Iterable[Any]) -> Provenance:
    tensors = list(tensors)
    found = merged(filter(None, map(_own_provenance, tensors)))
    return dataclasses.replace(found, unwritten=any(map(has_a_hole, tensors))) if found else found


def _own_provenance(tensor: Any) -> Provenance | None:
    storage = _storage(tensor)
    own: Provenance | None = getattr(storage, "passlab_provenance", None)
    if storage is not None and not storage.is_cuda and storage.is_shared() and flags.SENT:
        return own | NOT_COMPUTED if own else NOT_COMPUTED
    return own


def set_provenance(tensor: Any, new: Provenance) -> None:
    if (storage := _storage(tensor)) is not None:
        storage.passlab_provenance = new
        if new.made_up and storage.is_shared():
            flags.SENT.set()


def add_provenance(tensor: Any, new: Provenance) -> None:
    set_provenance(tensor, provenance([tensor]) | new)


def is_whole(tensor: Any) -> bool:
    """Whether a tensor covers all of its storage."""
    storage = _storage(tensor)
    return (
        storage is not None and 0 not in tensor.stride() and tensor.numel() * tensor.element_size() == storage.nbytes()
    )


def on_host(tensor: Any) -> bool:
    """Unmarked tensors count as the GPU's: autograd makes gradients where no mode sees them."""
    return getattr(_storage(getattr(tensor, "_local_tensor", tensor)), "passlab_host", False)  # That of a DTensor.


def set_on_host(tensor: Any) -> None:
    if (storage := _storage(tensor)) is not None:
        storage.passlab_host = True


def on_gpu(tensor: Any) -> bool:
    """Whether it is certain to be there."""
    return getattr(_storage(tensor), "passlab_host", None) is False


def set_on_gpu(tensor: Any) -> None:
    if (storage := _storage(tensor)) is not None and not on_host(tensor):
        storage.passlab_host = False


def is_pinned(tensor: Any) -> bool:
    return getattr(_storage(tensor), "passlab_pinned", False)


def set_pinned(tensor: Any) -> None:
    if (storage := _storage(tensor)) is not None:
        storage.passlab_pinned = True


def holes(tensor: Any) -> Holes | None:
    """Those of its storage. They are lost if that is resized behind torch's operations."""
    storage = _storage(tensor)
    found: Holes | None = getattr(storage, "passlab_holes", None)
    return found if found and found.size == storage.nbytes() else None


def has_a_hole(tensor: Any) -> bool:
    """Not if a kernel that was not computed may have filled it: the tensor is then made up in any case."""
    if (found := holes(tensor)) is None:
        return False
    may_be_filled = found.is_whole and (own := _own_provenance(tensor)) and own.made_up
    return not may_be_filled and found.overlap(tensor)


def set_holes(tensor: Any, new: Holes | None) -> None:
    if (storage := _storage(tensor)) is not None:
        storage.passlab_holes = new


def expose(tensor: Any) -> None:
    if (storage := _storage(tensor)) is not None:
        exposed[id(storage)] = storage


def is_exposed_with_another(tensor: Any) -> bool:
    return len(exposed) > 1 and id(_storage(tensor)) in exposed


def add_provenance_to_exposed(new: Provenance) -> None:
    for storage in list(exposed.values()):
        storage.passlab_provenance = getattr(storage, "passlab_provenance", Provenance()) | new
        storage.passlab_holes = None
