"""Element types as NumPy types, under torch's names and the IR's."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_FLOATS = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}
_BY_TORCH_NAME = {np.dtype(kind).name: np.dtype(kind) for kind in _FLOATS.values()}


def torch_dtype(name: str) -> np.dtype[Any]:
    """Types that NumPy lacks, such as packed 4-bit floats, are taken as bytes."""
    if name in _BY_TORCH_NAME:
        return _BY_TORCH_NAME[name]
    return np.dtype(name if name in np.sctypeDict and "complex" not in name else "uint8")


def is_floating(dtype: np.dtype[Any]) -> bool:
    return dtype.name in _BY_TORCH_NAME
