"""Sets what a tap saw beside what the reference has there, by the layout that the IR promises."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from passlab.ir.tree import Value
from passlab.ir.types import bit_width, shaped
from passlab.judge.ops.expected import Expected
from passlab.judge.ops.tapping import is_shared
from passlab.layout import Blocked, LayoutError
from passlab.layout.gf2 import all_sums
from passlab.patches.patch import encoding_of
from passlab.reference.compare import is_near, typical_size
from passlab.reference.numbers import Array, is_floating, stored_dtype, unsigned
from passlab.reference.slack import distance

_MARGIN = 1.001  # For the rounding of slack itself.
_OFFSET_BITS = 39  # Of an address. Above them the reference and the emulator number their buffers differently.
_ALIGNMENT = 16  # Of an allocation in shared memory.
_SAMPLES = 32


@dataclass(frozen=True)
class Places:
    """Where the elements of a value lie. Each basis is an element's number, in row-major order."""

    bases: dict[str, list[int]]  # The first name is "register" or "offset". The others number threads or blocks.

    @property
    def elements(self) -> Array:
        """By the first name, and then by the rest together."""
        first, *others = self.bases.values()
        return np.array(all_sums(first))[:, None] ^ np.array(all_sums(each for group in others for each in group))


def places_of(value: Value, registers: int, threads: int) -> Places | None:
    """None if passlab does not know the layout, or the lowering has not as many registers and threads as that."""
    kind = shaped(value.type)
    if not kind.shape:
        return Places({"register": [], "lane": [0] * int(math.log2(threads))}) if registers == 1 else None
    try:
        for places in _conventions(value):
            if is_shared(value) or places.elements.shape == (registers, threads):
                return places
    except LayoutError:
        pass
    return None


def _conventions(value: Value) -> Iterator[Places]:
    """Releases differ in whether a thread has registers for its copies of an element."""
    encoding, shape = encoding_of(value), shaped(value.type).shape

    def bases_on(sides: Sequence[int]) -> dict[str, list[int]]:
        return {
            name: [int(np.ravel_multi_index(each, shape, mode="wrap")) for each in group]
            for name, group in encoding.to_linear(sides).bases.items()
        }

    yield Places(bases := bases_on(shape))
    yield Places({**bases, "register": list(filter(None, bases.get("register", ())))})
    if isinstance(encoding, Blocked):
        yield Places(bases_on(list(map(max, shape, encoding.size_per_thread))))


class Reader:
    """Of one value's tap."""

    def __init__(self, value: Value, places: Places, may_hold_addresses: bool) -> None:
        kind = shaped(value.type)
        self.elements, self.dtype, self.is_of_memory = places.elements, stored_dtype(kind.element), is_shared(value)
        is_address = kind.is_pointer or (may_hold_addresses and kind.element == "i64")
        self.mask = (1 << (_OFFSET_BITS if is_address else bit_width(kind.element))) - 1
        self._is_pointer = kind.is_pointer

    def turns(self, seen: Array) -> Array:
        """What the tap saw, by execution."""
        if self.is_of_memory:
            return seen.reshape(len(seen), self.elements.shape[1], -1)
        count = len(seen) // len(self.elements)
        return seen[: count * len(self.elements)].reshape(count, *self.elements.shape)

    def is_possible(self, turn: Array, expected: Expected) -> bool:
        """Whether a right execution could give that. A tile may start anywhere in shared memory."""
        if not self.is_of_memory:
            return bool(self._fits(turn, expected, self.elements).all())
        cells, (length, blocks) = turn.view(f"uint{8 * self.dtype.itemsize}"), self.elements.shape
        starts = np.arange(0, cells.shape[1] - length + 1, _ALIGNMENT // self.dtype.itemsize)
        for offset in np.linspace(0, length - 1, _SAMPLES, dtype=int):
            starts = starts[self._fits(cells[0, starts + offset], expected, self.elements[offset, :1])]
        tiles = (cells[:blocks, start : start + length].T for start in starts)
        return any(self._fits(each, expected, self.elements).all() for each in tiles)

    def is_near(self, turn: Array, expected: Expected) -> bool:
        """Slack is a worst case, and may be too wide to vouch for a value."""
        if self.is_of_memory or not is_floating(self.dtype):
            return not expected.slack[np.isfinite(expected.slack)].any() and not expected.tolerance
        found, wanted = self._numbers(turn).ravel(), expected.values[self.elements].ravel()
        near = is_near(found, wanted, expected.tolerance, typical_size(wanted))
        return bool((near | (not expected.tolerance)).all())

    def repair(self, times: Sequence[Expected]) -> Array:
        """A feed that puts the right values in."""
        bits = np.concatenate([self._bits(each.values)[self.elements] for each in times])
        return np.stack([bits, np.full(bits.shape, self.mask, np.uint64)], axis=-1)

    def _bits(self, values: Array) -> Array:
        return unsigned(values.astype(self.dtype)).astype(np.uint64) & np.uint64(self.mask)

    def _numbers(self, bits: Array) -> Array:
        return (bits.astype(np.uint64) & np.uint64(self.mask)).astype(f"uint{8 * self.dtype.itemsize}").view(self.dtype)

    def _fits(self, bits: Array, expected: Expected, elements: Array) -> Array:
        values = expected.values[elements]
        with np.errstate(all="ignore"):
            fits = (
                distance(self._numbers(bits), self._numbers(self._bits(values))) <= _MARGIN * expected.slack[elements]
            )
        return fits | (values < 0) if self._is_pointer else fits  # The reference makes up those of scratch memory.
