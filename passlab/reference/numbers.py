"""Element types as NumPy types, under torch's names and the IR's."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from passlab.model.doubts import Doubt, UnknownType
from passlab.model.launch import Location

Array = NDArray[Any]

AMDS_E4M3 = "f8E4M3AMD"
_FLOATS = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fn,  # 3.0 and 3.1 give NVIDIA's type this name, so AMD's is given another.
    AMDS_E4M3: ml_dtypes.float8_e4m3fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
}
_BY_TORCH_NAME = {np.dtype(kind).name: np.dtype(kind) for kind in _FLOATS.values()}


def torch_dtype(name: str) -> np.dtype[Any]:
    """Types that NumPy lacks, such as packed 4-bit floats, are taken as bytes."""
    if name in _BY_TORCH_NAME:
        return _BY_TORCH_NAME[name]
    return np.dtype(name if name in np.sctypeDict and "complex" not in name else "uint8")


def is_floating(dtype: np.dtype[Any]) -> bool:
    return dtype.name in _BY_TORCH_NAME


def stored_dtype(element: str) -> np.dtype[Any]:
    """How an IR type lies in memory. A pointer is its address."""
    if element in _FLOATS:
        return np.dtype(_FLOATS[element])
    if element == "i1":
        return np.dtype(bool)
    if element not in ("i8", "i16", "i32", "i64", "index") and not element.startswith("!"):
        raise Undecidable(UnknownType(element))
    return np.dtype(f"int{element[1:]}" if element[1:].isdigit() else "int64")


def working_dtype(element: str) -> np.dtype[Any]:
    """How it is held while computing: narrow floats as the float32 values that they equal."""
    return np.dtype(np.float32) if element in _FLOATS and element != "f64" else stored_dtype(element)


def rounded(values: Array, element: str, towards_zero: bool = False) -> Array:
    """To the nearest even value of the type. The 8-bit types saturate, as the hardware's conversions do."""
    stored = stored_dtype(element)
    if values.dtype.kind != "f" and (values.itemsize < 8 or stored.itemsize < 4):
        values = _to_odd(values, np.float64) if values.itemsize == 8 else values.astype(np.float64)
    if values.dtype == np.float64 and stored.itemsize < 4:
        values = _to_odd(values, np.float32)
    if stored.itemsize == 1:
        largest = float(ml_dtypes.finfo(stored).max)
        values = np.clip(values, -largest, largest)
    narrow = values.astype(stored, copy=False)
    if towards_zero:
        grew = np.abs(narrow.astype(np.float64)) > np.abs(values)
        narrow = (narrow.view(f"uint{8 * stored.itemsize}") - grew.astype(f"uint{8 * stored.itemsize}")).view(stored)
    return narrow.astype(working_dtype(element), copy=False)


def _to_odd(values: Array, kind: type[np.floating[Any]]) -> Array:
    """Rounds an inexact value to its odd neighbour. Rounding that to a narrower type is as good as rounding once."""
    narrow = values.astype(kind)
    if values.dtype.kind == "f":
        excess = np.abs(narrow) - np.abs(values)
    else:  # In two halves, since no float holds a 64-bit integer.
        low = values & 0xFFF
        excess = (narrow - (values - low).astype(kind) - low) * np.sign(narrow)
    bits = unsigned(narrow)
    return ((bits - (excess > 0)) | ((excess > 0) | (excess < 0))).view(kind)


def unsigned(values: Array) -> Array:
    return values.astype(np.uint8) if values.dtype == bool else values.view(f"uint{8 * values.dtype.itemsize}")


class Undecidable(Exception):
    """The reference cannot say what the result should be."""

    def __init__(self, doubt: Doubt, location: Location | None = None) -> None:
        super().__init__(doubt)
        self.doubt, self.location = doubt, location
