"""Writes NVIDIA's layout attributes as a release reads them. It is the inverse of `parse`."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

from passlab.layout.encodings import Blocked, DotOperand, Encoding, Linear, Mma, NvmmaShared, Slice, SwizzledShared
from passlab.layout.linear import LayoutError
from passlab.layout.tiling import Vectors, blocks_from_split

Version = tuple[int, ...]
NEWEST: Version = (3, 9)


def dialect(release: Version) -> str:
    return "ttg" if release >= (3, 3) else "triton_gpu"


def attribute(encoding: Encoding, release: Version = NEWEST) -> str:
    if isinstance(encoding, Linear) and "offset" in encoding.bases:
        return f"#{dialect(release)}.shared_linear<{{{_bases(encoding)}}}, alignment = 16>"
    name, fields = _fields(encoding, release)
    return f"#{dialect(release)}.{name}<{{{', '.join(filter(None, fields))}}}>"


def _listed(**values: Sequence[int]) -> list[str]:
    return [f"{name} = {list(each)}" for name, each in values.items()]


def _bases(encoding: Linear) -> str:
    return ", ".join(f"{name} = {[list(each) for each in group]}" for name, group in encoding.bases.items())


def _fields(encoding: Encoding, release: Version) -> tuple[str, list[str]]:
    match encoding:
        case Blocked(registers, lanes, warps, order, cga):
            sizes = _listed(sizePerThread=registers, threadsPerWarp=lanes, warpsPerCTA=warps, order=order)
            return "blocked", [*sizes, _cluster(cga, release)]
        case Mma(version, warps, instruction, cga):
            versions = f"versionMajor = {version}, versionMinor = 0"
            sizes = _listed(warpsPerCTA=warps, instrShape=instruction)
            return "nvidia_mma", [versions, sizes[0], _cluster(cga, release), sizes[1]]
        case Slice(dim, parent):
            return "slice", [f"dim = {dim}", f"parent = {attribute(parent, release)}"]
        case DotOperand(side, parent, width):
            has_width = isinstance(parent, Mma) and (parent.version == 2 or release >= (3, 3))
            return "dot_op", [
                f"opIdx = {side}",
                f"parent = {attribute(parent, release)}",
                f"kWidth = {width}" * has_width,
            ]
        case Linear():
            return "linear", [_bases(encoding)]
        case SwizzledShared(vector, per_phase, phases, order, cga):
            swizzle = f"vec = {vector}, perPhase = {per_phase}, maxPhase = {phases}, order = {list(order)}"
            return "swizzled_shared" if release >= (3, 3) else "shared", [swizzle, _cluster(cga, release)]
        case NvmmaShared(width, bits, transposed, _, cga) if release >= (3, 3):
            swizzle = f"swizzlingByteWidth = {width}, transposed = {str(transposed).lower()}, elementBitWidth = {bits}"
            return "nvmma_shared", [swizzle, _cluster(cga, release)]
        case NvmmaShared(width, bits, transposed, _, cga):
            alike = SwizzledShared(128 // bits, 128 // width, width // 16, (0, 1) if transposed else (1, 0), cga)
            return "shared", [*_fields(alike, release)[1], "hasLeadingOffset = true"]
    raise LayoutError(f"cannot write {encoding} as an attribute")


def _cluster(cga: Vectors, release: Version) -> str:
    if not cga:
        return ""
    if release >= (3, 6):
        return f"CGALayout = {[list(each) for each in cga]}"
    counts, splits, order = _as_split(cga)
    return ", ".join(_listed(CTAsPerCGA=counts, CTASplitNum=splits, CTAOrder=order))


@functools.cache
def _as_split(cga: Vectors) -> tuple[Sequence[int], Sequence[int], Sequence[int]]:
    rank, blocks = len(cga[0]), 1 << len(cga)
    splits = [1 << max(each[axis] for each in cga).bit_length() for axis in range(rank)]
    for counts in itertools.product([1 << bit for bit in range(len(cga) + 1)], repeat=rank):
        if math.prod(counts) == blocks and all(count >= split for count, split in zip(counts, splits)):
            for order in itertools.permutations(reversed(range(rank))):
                if blocks_from_split(counts, splits, order) == cga:
                    return counts, splits, order
    raise LayoutError(f"releases before 3.6 cannot spell the cluster {cga}")
