"""Compares what two runs left in a buffer."""

from __future__ import annotations

from collections.abc import Iterator

import ml_dtypes
import numpy as np

from passlab.model.difference import Difference
from passlab.model.launch import Tensor
from passlab.reference.numbers import Array, is_floating, torch_dtype
from passlab.reference.slack import distance

_CHUNK = 1 << 22
# Integers made from floats (an argmax, a quantised value) flip where rounding does. So few prove nothing.
_FLIPS_ALLOWED = 0.01
_CANCELLATION = 1e-4  # Of the size of the terms. Even half-precision kernels add in f32.
_MEDIANS = 4  # The root mean square of normal data is one and a half.
_PICTURE = (16, 32)


def elements(data: bytes, tensor: Tensor) -> Array:
    dtype = torch_dtype(tensor.dtype)
    return np.frombuffer(data, dtype, len(data) // dtype.itemsize)


def compare(
    found: bytes, expected: bytes, tensor: Tensor, tolerance: float, rounds: bool, input_size: float = 0.0
) -> Difference | None:
    """For results of which no slack is known. `rounds` says that inexact floats went into them.

    A difference is not decisive if the output's largest elements, or inputs of that size, would excuse it: the element
    may be what is left of such terms after they cancel.
    """
    ours, theirs = elements(found, tensor), elements(expected, tensor)
    differs = beyond(ours, theirs, 0.0)
    if not is_floating(ours.dtype):
        return described(differs, ours, theirs, tensor, not (rounds and is_few(differs))) if differs.any() else None
    cancelled = input_size * min(1.0, _CANCELLATION / tolerance) if tolerance else 0.0
    for scale, decisive in ((max(root_mean_square(theirs), cancelled), True), (typical_size(theirs), False)):
        wrong = differs.copy()
        wrong[differs] = ~is_near(ours[differs], theirs[differs], tolerance, scale)
        if wrong.any():
            return described(wrong, ours, theirs, tensor, decisive)
    return None


def _chunks(size: int) -> Iterator[slice]:
    return (slice(at, at + _CHUNK) for at in range(0, size, _CHUNK))


def beyond(found: Array, expected: Array, slack: Array | float) -> Array:
    far, allowed = np.zeros(expected.size, bool), np.broadcast_to(slack, expected.shape)
    with np.errstate(all="ignore"):
        for part in _chunks(expected.size):
            far[part] = distance(found[part], expected[part]) > allowed[part]
    return far


def is_near(found: Array, expected: Array, tolerance: float, scale: float) -> Array:
    """Within `tolerance * (|expected| + scale)`, or the gap between two subnormals."""
    near, gap = np.zeros(expected.size, bool), float(ml_dtypes.finfo(expected.dtype).smallest_subnormal)
    with np.errstate(all="ignore"):
        for part in _chunks(expected.size):
            a, b = found[part].astype(np.float64), expected[part].astype(np.float64)
            near[part] = np.isclose(a, b, tolerance, max(tolerance * scale, gap) if tolerance else 0, equal_nan=True)
    return near


def is_few(differs: Array) -> bool:
    return int(np.count_nonzero(differs)) <= max(1, _FLIPS_ALLOWED * differs.size)


def typical_size(values: Array) -> float:
    """The root mean square, unless outliers rule that."""
    with np.errstate(all="ignore"):
        sizes = np.abs(values[:: values.size // _CHUNK + 1].astype(np.float64))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    median = float(np.quantile(sizes, 0.5, method="lower")) if sizes.size else np.inf
    return min(root_mean_square(values), _MEDIANS * median)


def root_mean_square(values: Array) -> float:
    with np.errstate(all="ignore"):
        pieces = (values[part].astype(np.float64) for part in _chunks(values.size))
        squares = sum(np.square(piece[np.isfinite(piece)]).sum() for piece in pieces)
    return float(np.sqrt(squares / max(values.size, 1)))


def described(wrong: Array, found: Array, expected: Array, tensor: Tensor, decisive: bool = True) -> Difference:
    first, count = int(np.argmax(wrong)), int(np.count_nonzero(wrong))
    with np.errstate(all="ignore"):
        values = float(found[first]), float(expected[first]), float(distance(found[wrong], expected[wrong]).max())
    return Difference(count, wrong.size, index_in(tensor, first), *values, decisive, _picture(wrong, tensor))


def index_in(tensor: Tensor, position: int) -> tuple[int, ...]:
    """The index in `tensor` of an element of its buffer; or, if it lies outside, its distance from the start."""
    distance = rest = position - tensor.offset // torch_dtype(tensor.dtype).itemsize
    index = [0] * len(tensor.shape)
    for axis in sorted(range(len(index)), key=lambda axis: -tensor.strides[axis]):
        if tensor.strides[axis] and rest > 0:
            index[axis] = min(rest // tensor.strides[axis], tensor.shape[axis] - 1)
            rest -= index[axis] * tensor.strides[axis]
    return (distance,) if rest else tuple(index)


def _picture(wrong: Array, tensor: Tensor) -> tuple[str, ...]:
    """A character for each patch of the tensor: `#` if most of it is wrong, `+` if some is, else `.`."""
    start = tensor.offset // torch_dtype(tensor.dtype).itemsize
    span = sum((side - 1) * stride for side, stride in zip(tensor.shape, tensor.strides))
    if not tensor.shape or 0 in tensor.shape or min(tensor.strides) < 0 or start + span >= wrong.size:
        return ()
    grid = np.lib.stride_tricks.as_strided(wrong[start:], tensor.shape, tensor.strides).reshape(-1, tensor.shape[-1])
    bands = np.array_split(grid, min(_PICTURE[0], len(grid)))
    shares = (
        [patch.mean() for patch in np.array_split(band, min(_PICTURE[1], grid.shape[1]), axis=1)] for band in bands
    )
    return tuple("".join("#" if share > 0.5 else "+" if share else "." for share in row) for row in shares)
