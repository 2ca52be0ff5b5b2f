"""Which bytes of a storage are unwritten: zeros from `torch.empty` here, and anything on a GPU."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterator
from typing import Any

import torch

from passlab.model.files import Blobs


class Holes:
    def __init__(self, size: int, flags: bytes | None = None) -> None:
        """`flags` has a 1 for each byte that is unwritten. With none, all are, and that takes no memory."""
        self.size = size
        with _plain_torch():
            self._flags: Any = None if flags is None else torch.frombuffer(bytearray(flags), dtype=torch.bool)
        self._stored: str | None = None

    @property
    def is_whole(self) -> bool:
        return self._flags is None

    def stored(self, blobs: Blobs) -> str | None:
        """The blob of the flags, unless all bytes are unwritten or none is."""
        with _plain_torch():
            if self._stored is None and not self.is_whole and self._flags.any():
                self._stored = blobs.put(ctypes.string_at(self._flags.data_ptr(), self.size))
        return self._stored

    def overlap(self, view: Any) -> bool:
        with _plain_torch():
            return view.numel() > 0 and bool(self.flags_of(view).any())

    def set(self, view: Any, unwritten: Any, indices: Any = None) -> None:
        """`unwritten` is a flag for the whole view, or one for each element. `indices` are those of `index_put_`."""
        with _plain_torch():
            if self.is_whole:
                self._flags = torch.ones(self.size, dtype=torch.bool)
            flags, unwritten = self.flags_of(view), torch.as_tensor(unwritten)[..., None]
            if indices is None:
                flags.copy_(unwritten)
            else:
                torch.ops.aten.index_put_(flags, indices, unwritten)
        self._stored = None

    def grown_to(self, size: int) -> Holes:
        if self.is_whole:
            return Holes(size)
        with _plain_torch():
            return Holes(size, ctypes.string_at(self._flags.data_ptr(), self.size).ljust(size, b"\1"))

    def flags_of(self, view: Any) -> Any:
        """They broadcast to the shape of the view, with one more axis for the bytes of an element."""
        if self.is_whole:
            return torch.tensor(True)
        width = view.element_size()
        strides = [stride * width for stride in view.stride()]
        return self._flags.as_strided((*view.shape, width), (*strides, 1), view.storage_offset() * width)


@contextlib.contextmanager
def _plain_torch() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield
