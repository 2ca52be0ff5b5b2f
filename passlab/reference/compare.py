"""Compares what two runs left in a buffer."""

from __future__ import annotations

import numpy as np

from passlab.model.difference import Difference
from passlab.model.launch import Tensor
from passlab.reference.numbers import Array, is_floating, torch_dtype

_CHUNK = 1 << 22
# Integers made from floats (an argmax, a quantised value) flip where rounding does. So few prove nothing.
_FLIPS_ALLOWED = 0.01
_PICTURE = (16, 32)


def elements(data: bytes, tensor: Tensor) -> Array:
    dtype = torch_dtype(tensor.dtype)
    return np.frombuffer(data, dtype, len(data) // dtype.itemsize)


def compare(
    found: bytes,
    expected: bytes,
    tensor: Tensor,
    tolerance: float,
    rounds: bool,
    only: Array | None = None,
    written: Array | None = None,
) -> Difference | None:
    """Floats agree within `tolerance * (|expected| + the root mean square of the output)`; integers must be equal.

    `rounds` says that inexact floats went into the result. `only` and `written` are masks of bytes.
    """
    ours, theirs = elements(found, tensor), elements(expected, tensor)
    floating = is_floating(ours.dtype)
    wrong, largest = np.zeros(theirs.size, bool), 0.0
    with np.errstate(all="ignore"):
        scale = _root_mean_square(theirs if written is None else theirs[written[:: ours.itemsize][: ours.size]])
        for part in (slice(at, at + _CHUNK) for at in range(0, theirs.size, _CHUNK)):
            a, b = ours[part].astype(np.float64), theirs[part].astype(np.float64)
            close = (
                np.isclose(a, b, tolerance, tolerance * scale, equal_nan=True)
                if floating
                else ours[part] == theirs[part]
            )
            wrong[part] = ~close if only is None else ~close & only[:: ours.itemsize][: ours.size][part]
            largest = max(largest, float(np.nan_to_num(np.abs(a - b)[wrong[part]], nan=np.inf).max(initial=0)))
    count = int(np.count_nonzero(wrong))
    if not count:
        return None
    first = int(np.argmax(wrong))
    decisive = floating or not rounds or count > max(1, _FLIPS_ALLOWED * wrong.size)
    values = (float(ours[first]), float(theirs[first]), largest)
    return Difference(count, wrong.size, index_in(tensor, first), *values, decisive, _picture(wrong, tensor))


def _root_mean_square(values: Array) -> float:
    pieces = (values[at : at + _CHUNK].astype(np.float64) for at in range(0, values.size, _CHUNK))
    return float(np.sqrt(sum(np.square(piece[np.isfinite(piece)]).sum() for piece in pieces) / max(values.size, 1)))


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
