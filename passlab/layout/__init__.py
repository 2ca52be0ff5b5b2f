"""Triton's layouts as linear maps over GF(2), in pure Python. docs/layouts.md is the guide.

Only the names below are public.
"""

from passlab.layout.amd import Mfma, PaddedShared, RotatingShared, Wmma
from passlab.layout.cost import Access, Conversion, Cost, best_swizzle, conversion, shared_access
from passlab.layout.encodings import (
    Blocked,
    DotOperand,
    Encoding,
    Linear,
    Mma,
    NvmmaShared,
    Slice,
    SwizzledShared,
)
from passlab.layout.linear import LayoutError, LinearLayout
from passlab.layout.matrix import ldmatrix_addresses, legacy_stmatrix_addresses, stmatrix_addresses
from passlab.layout.parse import parse_encoding
from passlab.layout.tensor_memory import TensorMemory, TensorMemoryScales
from passlab.layout.view import holders, tensor_view

__all__ = [
    "Access",
    "Blocked",
    "Conversion",
    "Cost",
    "DotOperand",
    "Encoding",
    "LayoutError",
    "Linear",
    "LinearLayout",
    "Mfma",
    "Mma",
    "NvmmaShared",
    "PaddedShared",
    "RotatingShared",
    "Slice",
    "SwizzledShared",
    "TensorMemory",
    "TensorMemoryScales",
    "Wmma",
    "best_swizzle",
    "conversion",
    "holders",
    "ldmatrix_addresses",
    "legacy_stmatrix_addresses",
    "parse_encoding",
    "shared_access",
    "stmatrix_addresses",
    "tensor_view",
]
