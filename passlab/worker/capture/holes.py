"""Which bytes of a tensor are unwritten: zeros from `torch.empty` here, and anything on a GPU.

A storage of which only part is unwritten has a flag for each byte.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from passlab.model.launch import MOST_HOLES


class Holes:
    def __init__(self, size: int, edges: tuple[int, ...]) -> None:
        """`edges` are the offsets at which each hole starts and ends."""
        self.size = size
        self._edges: tuple[int, ...] | None = edges  # Until torch writes.
        self._flags: Any = None  # Made when first needed.

    @property
    def is_whole(self) -> bool:
        return self._edges == (0, self.size)

    def edges(self) -> tuple[int, ...]:
        """Of the first few."""
        if self._edges is None:
            with _plain_torch():
                changes = torch.nn.functional.pad(self._flags, (1, 1)).diff().nonzero().flatten()
                self._edges = tuple(changes[: 2 * MOST_HOLES].tolist())
        return self._edges

    def overlap(self, view: Any) -> bool:
        with _plain_torch():
            return view.numel() > 0 and (self.is_whole or bool(self.flags_of(view).any()))

    def set(self, view: Any, unwritten: Any, indices: Any = None) -> None:
        """`unwritten` is a flag for the whole view, or one for each element. `indices` are those of `index_put_`."""
        with _plain_torch():
            flags, unwritten = self.flags_of(view), torch.as_tensor(unwritten)[..., None]
            if indices is None:
                flags.copy_(unwritten)
            else:
                torch.ops.aten.index_put_(flags, indices, unwritten)
        self._edges = None

    def flags_of(self, view: Any) -> Any:
        """In the shape of the view, with one more axis for the bytes of an element."""
        width = view.element_size()
        if self._flags is None:
            self._flags, edges = torch.zeros(self.size, dtype=torch.bool), self.edges()
            for start, end in zip(edges[::2], edges[1::2]):
                self._flags[start:end] = True
        strides = [stride * width for stride in view.stride()]
        return self._flags.as_strided((*view.shape, width), (*strides, 1), view.storage_offset() * width)


@contextlib.contextmanager
def _plain_torch() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
        yield
