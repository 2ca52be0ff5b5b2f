"""Compares what two runs left in a buffer."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from passlab.model.launch import Tensor
from passlab.reference.numbers import Array, is_floating, torch_dtype
from passlab.reference.traits import Traits

_CHUNK = 1 << 22
# Integers made from floats (an argmax, a quantised value) flip where rounding does. So few prove nothing.
_FLIPS_ALLOWED = 0.01


@dataclass(frozen=True)
class Difference:
    count: int
    total: int
    index: tuple[int, ...]  # Of the first element that differs.
    found: float
    expected: float
    decisive: bool = True

    def __str__(self) -> str:
        where = ", ".join(map(str, self.index))
        return f"{self.count} of {self.total} elements differ; [{where}] is {self.found:.9g}, not {self.expected:.9g}"


def elements(data: bytes, tensor: Tensor) -> Array:
    dtype = torch_dtype(tensor.dtype)
    return np.frombuffer(data, dtype, len(data) // dtype.itemsize)


def compare(found: bytes, expected: bytes, tensor: Tensor, traits: Traits) -> Difference | None:
    """Floats agree within `tolerance * (|expected| + the root mean square of the buffer)`; integers must be equal."""
    ours, theirs = elements(found, tensor), elements(expected, tensor)
    floating = is_floating(ours.dtype)
    wrong = _beyond(ours, theirs, traits.tolerance) if floating else ours != theirs
    count = int(np.count_nonzero(wrong))
    if not count:
        return None
    first = int(np.argmax(wrong))
    decisive = floating or traits.coarsest is None or count > max(1, _FLIPS_ALLOWED * wrong.size)
    return Difference(count, wrong.size, index_in(tensor, first), float(ours[first]), float(theirs[first]), decisive)


def _beyond(ours: Array, theirs: Array, tolerance: float) -> Array:
    starts = range(0, theirs.size, _CHUNK)
    wrong = np.zeros(theirs.size, bool)
    with np.errstate(all="ignore"):
        pieces = (theirs[at : at + _CHUNK].astype(np.float64) for at in starts)
        scale = np.sqrt(sum(np.square(piece[np.isfinite(piece)]).sum() for piece in pieces) / max(theirs.size, 1))
        for at in starts:
            a, b = ours[at : at + _CHUNK].astype(np.float64), theirs[at : at + _CHUNK].astype(np.float64)
            wrong[at : at + _CHUNK] = ~np.isclose(a, b, rtol=tolerance, atol=tolerance * scale, equal_nan=True)
    return wrong


def index_in(tensor: Tensor, position: int) -> tuple[int, ...]:
    """The index in `tensor` of an element of its buffer; or, if it lies outside, its distance from the start."""
    distance = rest = position - tensor.offset // torch_dtype(tensor.dtype).itemsize
    index = [0] * len(tensor.shape)
    for axis in sorted(range(len(index)), key=lambda axis: -tensor.strides[axis]):
        if tensor.strides[axis] and rest > 0:
            index[axis] = min(rest // tensor.strides[axis], tensor.shape[axis] - 1)
            rest -= index[axis] * tensor.strides[axis]
    return (distance,) if rest else tuple(index)
