"""Tensor maps, which tell TMA how a tensor lies in memory. The ISA leaves their bytes open, so these are ours."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from passlab.emulator.values import DTYPES, Array

SIZE, MOST_DIMENSIONS = 128, 5
# The fields of `tensormap.replace`. Dimensions come fastest first, and that one has no stride. The rank is less one.
FIELDS = np.dtype(
    [
        ("global_address", "<i8"),
        ("global_stride", "<i8", MOST_DIMENSIONS - 1),
        ("global_dim", "<u4", MOST_DIMENSIONS),
        ("box_dim", "<u4", MOST_DIMENSIONS),
        ("element_stride", "<u4", MOST_DIMENSIONS),
        *((name, "<u4") for name in ("rank", "elemtype", "interleave_layout", "swizzle_mode", "fill_mode")),
        ("unused", "<u4", 2),
    ]
)
F32_FTZ, TF32, TF32_FTZ = 8, 11, 12
ELEMENTS = [
    DTYPES[name] for name in ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f32", "f64", "bf16", "f32", "f32")
]


def encode(
    address: int,
    element: int,
    shape: Sequence[int],
    strides: Sequence[int],
    box: Sequence[int],
    swizzle: int,
    nan: bool,
) -> bytes:
    """As the driver would for a descriptor that is made on the host. Strides are in bytes."""
    fields = np.zeros((), FIELDS)
    fields["global_address"], fields["rank"], fields["elemtype"] = address, len(shape) - 1, element
    fields["swizzle_mode"], fields["fill_mode"], fields["element_stride"] = swizzle, nan, 1
    for name, values in (("global_dim", shape), ("global_stride", strides), ("box_dim", box)):
        fields[name][: len(values)] = values
    return fields.tobytes()


def swizzled(addresses: Array, width: Array | int, base: Array | int = 0) -> Array:
    """In rows of `width` bytes, 16-byte pieces change places by the number of their 128-byte line."""
    return addresses ^ ((addresses >> 7) - base & width // 16 - 1) << 4
