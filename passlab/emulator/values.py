"""PTX's types, and the arrays that hold them."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
DType = np.dtype[Any]

WARP, WARPGROUP = 32, 128
EVERYONE: Array = np.ones((1, 1), bool)

UNSIGNED = ("u8", "u16", "u32", "u64")
SIGNED = ("s8", "s16", "s32", "s64")
BITS = ("b8", "b16", "b32", "b64")
INTEGERS = (*UNSIGNED, *SIGNED)
HALVES = ("f16", "bf16")
FLOATS = (*HALVES, "f32", "f64")
HALF_PAIRS = ("f16x2", "bf16x2")

DTYPES: dict[str, DType] = {
    "pred": np.dtype(bool),
    **{name: np.dtype(f"uint{name[1:]}") for name in (*UNSIGNED, *BITS)},
    **{name: np.dtype(f"int{name[1:]}") for name in SIGNED},
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
    **dict.fromkeys((*HALF_PAIRS, "u16x2", "s16x2", "tf32"), np.dtype(np.uint32)),
    "f32x2": np.dtype(np.uint64),
    **dict.fromkeys(("e4m3x2", "e5m2x2"), np.dtype(np.uint16)),
}
# A type of each size in bytes, to move data in. NumPy copies its complex numbers faster than its raw bytes.
UNITS: dict[int, DType] = {size: np.dtype(f"uint{8 * size}") for size in (1, 2, 4, 8)} | {16: np.dtype(np.complex128)}


def bits_of(values: Array) -> Array:
    return values if values.dtype == bool else values.view(UNITS[values.itemsize])


def split(values: Array, dtype: DType) -> Array:
    """The parts of each value, low first, along a new last axis."""
    return np.ascontiguousarray(values).view(dtype).reshape(*values.shape, -1)


def joined(parts: Array) -> Array:
    """The inverse of `split`."""
    return np.ascontiguousarray(parts).view(UNITS[parts.shape[-1] * parts.itemsize])[..., 0]


def packed(parts: list[Array]) -> Array:
    """Values of one size side by side, the first lowest."""
    whole = np.empty((*np.broadcast_shapes(*(each.shape for each in parts)), len(parts)), UNITS[parts[0].itemsize])
    for at, part in enumerate(parts):
        whole[..., at] = bits_of(part)
    return joined(whole)


def collapsed(values: Array) -> Array:
    """One row, if all are the same."""
    return values[:1] if len(values) > 1 and (values == values[:1]).all() else values


def spread(values: Array, columns: int) -> Array:
    return values if values.shape[1] == columns else values.repeat(columns, 1)


def first_of(mask: Array) -> tuple[int, int]:
    """The row and the column of the first that is set."""
    row, column = divmod(int(mask.argmax()), mask.shape[1])
    return row, column


def at(values: Array, row: int, column: int) -> int:
    return int(values[row % values.shape[0], column % values.shape[1]])
