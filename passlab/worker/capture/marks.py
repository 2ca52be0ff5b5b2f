"""What capture knows about each tensor's memory. Marks live on the storage, so views and aliases share them."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import torch

from passlab.worker.capture.holes import left_by, overlap
from passlab.worker.capture.provenance import Provenance, merged

# The storages whose address the script has taken, by their `id`. A kernel can reach them without being given them.
exposed: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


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
    marks = ((getattr(_storage(tensor), "passlab_provenance", None), tensor) for tensor in tensors)
    return merged(mark | Provenance(unwritten=_has_a_hole(tensor)) for mark, tensor in marks if mark)


def _has_a_hole(tensor: Any) -> bool:
    return bool(holes(tensor)) and overlap(holes(tensor), tensor)


def set_provenance(tensor: Any, new: Provenance) -> None:
    if (storage := _storage(tensor)) is not None:
        storage.passlab_provenance = new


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
    return getattr(_storage(tensor), "passlab_host", False)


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


def is_unwritten(tensor: Any) -> bool:
    """Whether nothing at all has been written since `torch.empty`."""
    return getattr(_storage(tensor), "passlab_unwritten", False)


def holes(tensor: Any) -> tuple[int, ...]:
    return getattr(_storage(tensor), "passlab_holes", ())


def set_unwritten(tensor: Any, unwritten: bool, holes: tuple[int, ...] = ()) -> None:
    if (storage := _storage(tensor)) is not None:
        storage.passlab_unwritten, storage.passlab_holes = unwritten, holes


def note_written(view: Any, max_elements: int) -> None:
    """The rest of its storage stays unwritten, unless that is too large to follow."""
    if (is_unwritten(view) or holes(view)) and view.numel():
        size = _storage(view).nbytes()
        is_followed = size <= max_elements * view.element_size() and not is_whole(view)
        set_unwritten(view, False, left_by(holes(view) or (0, size), view) if is_followed else ())


def expose(tensor: Any) -> None:
    if (storage := _storage(tensor)) is not None:
        exposed[id(storage)] = storage


def add_provenance_to_exposed(new: Provenance) -> None:
    for storage in list(exposed.values()):
        storage.passlab_provenance = getattr(storage, "passlab_provenance", Provenance()) | new
        storage.passlab_unwritten, storage.passlab_holes = False, ()
