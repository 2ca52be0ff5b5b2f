"""Compares views of a storage with its unwritten parts, given as the byte offsets where each starts and ends."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from passlab.model.launch import MOST_HOLES


def overlap(edges: tuple[int, ...], view: Any) -> bool:
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        if view.numel() == 0:
            return False
        first, last = (_passed(torch.tensor(edges), each) for each in _first_and_last_bytes(view))
        return bool(((first % 2 == 1) | (last > first)).any())


def left_by(edges: tuple[int, ...], view: Any) -> tuple[int, ...]:
    """Those that remain once the view is written. Only the first few are kept."""
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        firsts, lasts = _first_and_last_bytes(view)
        starts, ends = firsts[:MOST_HOLES], lasts[:MOST_HOLES] + 1
        ends[-1] = lasts[-1] + 1
        points = torch.cat([torch.tensor(edges), starts, ends]).unique()
        is_hole = (_passed(torch.tensor(edges), points) % 2 == 1) & (_passed(starts, points) == _passed(ends, points))
        return tuple(points[is_hole != is_hole.roll(1)][: 2 * MOST_HOLES].tolist())


def _passed(edges: Any, offsets: Any) -> Any:
    """How many of the edges lie at or before each offset."""
    return torch.searchsorted(edges, offsets, right=True)


def _first_and_last_bytes(view: Any) -> tuple[Any, Any]:
    """Of each contiguous run of a view; in order, unless the view overlaps itself."""
    starts, length = torch.tensor([view.storage_offset()]), 1
    for stride, size in sorted(zip(view.stride(), view.shape)):
        if stride == length:
            length *= size
        elif stride:
            starts = (stride * torch.arange(size)[:, None] + starts).flatten()
    return starts * view.element_size(), (starts + length) * view.element_size() - 1
