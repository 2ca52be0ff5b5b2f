"""What each instruction does. Importing the package registers them all."""

from passlab.emulator.instructions import (  # noqa: F401
    atomics,
    barriers,
    bits,
    comparisons,
    control,
    conversions,
    copies,
    floats,
    integers,
    mbarriers,
    mma,
    moves,
    tensor_copies,
    tensor_maps,
    warps,
    wgmma,
)
