"""Global memory, with an eye on accesses outside a tensor and on races between programs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from passlab.ir.tree import Op
from passlab.model.doubts import MixedWidths, OutOfBounds, Race, Unaligned, Unmodelled
from passlab.reference.inexact import Numbers, bare, inexact, precision_of, slack_of
from passlab.reference.numbers import Array, Undecidable
from passlab.reference.precision import EXACT
from passlab.reference.slack import in_other_bits

APART = 48  # Buffer n has the addresses from (n + 1) << APART.
_NOBODY, _SEVERAL, _ATOMIC = -1, -2, -3


class Retry(Exception):
    """A buffer was read before it was known to be written, so its readers were not noted."""


@dataclass
class Reads:
    """What loads have found in a buffer."""

    ops: set[Op] = field(default_factory=set)
    first: tuple[int, float] | None = None  # An index, and the value there.
    several: bool = False  # More than one element was read.
    varied: bool = False

    @property
    def only_zeros(self) -> bool:
        return self.first is not None and bool(self.first[1] == 0) and not self.varied

    def note(self, op: Op | None, index: Array, values: Array) -> None:
        if self.varied:
            return
        if op:
            self.ops.add(op)
        self.first = place, value = self.first or (index.flat[0], values.flat[0])
        self.several |= bool((index != place).any())
        self.varied = bool(((values != value) & ((values == values) | (value == value))).any())


class Buffer:
    def __init__(self, name: str, data: bytes, note_readers: bool, holes: Array | None = None) -> None:
        self.name, self.note_readers = name, note_readers
        self.data: Array = np.frombuffer(data, np.uint8)
        self._before = data
        self.reads = Reads()
        self._holes = holes  # For each byte, whether it has never been written.
        self.read_a_hole = False
        self.updates_the_old = False  # An atomic's outcome depends on what a cell held before the call.
        self.unit = 0  # The bytes that each entry of `writer` and `reader` stands for.
        self.writer: Array | None = None
        self.reader: Array | None = None
        self.precision = EXACT  # Of all that was written to it.
        self._slack: tuple[Array, np.dtype[Any]] | None = None  # With the type whose values it is measured in.
        self.padding: Array | None = None  # Bytes beyond a descriptor's shape that a TMA store would write.
        self.padding_is_written = False

    @property
    def was_read(self) -> bool:
        return self.reads.first is not None

    @property
    def is_input(self) -> bool:
        return self.was_read or self.updates_the_old

    @property
    def changed(self) -> bool:
        return self.writer is not None and self.data.tobytes() != self._before

    def view(self, dtype: np.dtype[Any]) -> Array:
        return self.data[: len(self.data) // dtype.itemsize * dtype.itemsize].view(dtype)

    def slack_as(self, dtype: np.dtype[Any]) -> Array:
        """The slack of each element of that type. Changes to it are kept."""
        if self._slack is None:
            slack = np.zeros(len(self.data) // dtype.itemsize, np.float64 if dtype.itemsize == 8 else np.float32)
        elif self._slack[1].itemsize != dtype.itemsize:
            raise Undecidable(MixedWidths(self.name))
        else:
            slack = in_other_bits(self.view(self._slack[1]), self._slack[0], dtype)
        self._slack = slack, dtype
        return slack

    def logs(self, width: int) -> tuple[Array, Array]:
        if self.writer is None or self.reader is None:
            self.unit, self.data = width, self.data.copy()
            self.writer, self.reader = (np.full(len(self.data) // width, _NOBODY, np.int32) for _ in range(2))
        if width != self.unit:
            raise Undecidable(MixedWidths(self.name))
        return self.writer, self.reader

    def written(self, with_atomics: bool) -> Array | None:
        """For each byte."""
        if self.writer is None:
            return None
        return np.repeat((self.writer != _NOBODY) & (with_atomics | (self.writer != _ATOMIC)), self.unit)

    def note_use(self, index: Array, width: int) -> None:
        if self._holes is None or self.read_a_hole:
            return
        is_hole = self._holes[index * width] | self._holes[(index + 1) * width - 1]
        if self.writer is not None:
            is_hole &= self.writer.take(index * width // self.unit, mode="clip") == _NOBODY
        self.read_a_hole = bool(is_hole.any())

    def holes_left(self) -> bytes | None:
        """Of a buffer that was written: a flag for each byte, if any is still unwritten."""
        if self._holes is None or (written := self.written(with_atomics=True)) is None:
            return None
        left = self._holes.copy()
        left[: len(written)] &= ~written
        return left.tobytes() if left.any() else None

    def race(self) -> Undecidable:
        return Undecidable(Race(self.name))


class Memory:
    """Addresses, masks and values come with the batch of programs as their first axis; `who` numbers those programs."""

    def __init__(self, buffers: Sequence[Buffer], keeps_slack: bool) -> None:
        self.buffers, self.keeps_slack = buffers, keeps_slack

    def _places(self, addresses: Array, width: int, verb: str) -> Iterator[tuple[Buffer, Any, Array]]:
        """Each buffer that is touched, which of the addresses lie in it, and their indices there."""
        if not addresses.size:
            return
        low, high = int(addresses.min()), int(addresses.max())
        first, last = ((each + (1 << APART - 1)) >> APART for each in (low, high))
        if first != last:
            homes = (addresses + (1 << APART - 1)) >> APART
            for home in np.unique(homes):
                ((buffer, _, index),) = self._places(addresses[homes == home], width, verb)
                yield buffer, homes == home, index
            return
        if not 1 <= first <= len(self.buffers):
            raise Undecidable(Unmodelled.ADDRESS_FROM_MEMORY)
        buffer, start = self.buffers[first - 1], first << APART
        if low < start or high + width > start + len(buffer.data):
            element = ((low if low < start else high) - start) // width
            raise Undecidable(OutOfBounds(verb, buffer.name, element, size=len(buffer.data) // width))
        if (low | high) % width:
            raise Undecidable(Unaligned(verb, buffer.name))
        index = addresses - start
        index >>= width.bit_length() - 1
        yield buffer, ..., index

    def load(self, addresses: Array, mask: Array | None, dtype: np.dtype[Any], who: Array, op: Op | None) -> Numbers:
        """Masked lanes are zero."""
        addresses, mask = _spread(addresses, mask)
        wanted = addresses if mask is None else addresses[mask]
        values, precision, slack = np.empty(wanted.shape, dtype), EXACT, None
        for buffer, part, index in self._places(wanted, dtype.itemsize, "load"):
            values[part] = found = buffer.view(dtype).take(index)
            buffer.reads.note(op, index, found)
            buffer.note_use(index, dtype.itemsize)
            precision |= buffer.precision
            if self.keeps_slack and not buffer.precision.exact:
                slack = np.zeros(wanted.shape) if slack is None else slack
                slack[part] = buffer.slack_as(dtype).take(index)
            if buffer.note_readers:
                shape = np.broadcast_shapes(addresses.shape, _column(who, addresses).shape)
                ours = np.broadcast_to(_column(who, addresses), shape)
                everywhere = np.broadcast_to(addresses, shape)
                keep = ... if mask is None else np.broadcast_to(mask, shape)
                for each, piece, at in self._places(everywhere[keep], dtype.itemsize, "load"):
                    if each is buffer:
                        _note_read(buffer, at, ours[keep][piece], found.itemsize)
            elif buffer.writer is not None:
                buffer.note_readers = True
                raise Retry
        return inexact(_unmasked(values, mask), precision, None if slack is None else _unmasked(slack, mask))

    def _writes(
        self, addresses: Array, mask: Array | None, who: Array, *values: Array
    ) -> Iterator[tuple[Buffer, list[Array], Any]]:
        """For each buffer: the indices, programs and values of the lanes that act, and which lanes those are."""
        shape = np.broadcast_shapes(addresses.shape, _column(who, addresses).shape, *(each.shape for each in values))
        shape = np.broadcast_shapes(shape, mask.shape) if mask is not None else shape
        keep = np.broadcast_to(mask, shape) if mask is not None and not mask.all() else None
        arrays = (np.broadcast_to(each, shape) for each in (addresses, _column(who, addresses), *values))
        at, *others = (each.ravel() if keep is None else each[keep] for each in arrays)
        for buffer, part, index in self._places(at, values[0].itemsize, "store"):
            if buffer.was_read and not buffer.note_readers:
                buffer.note_readers = True
                raise Retry
            yield buffer, [index, *(each[part] for each in others)], (shape, keep, part)

    def store(self, addresses: Array, values: Numbers, mask: Array | None, who: Array) -> None:
        """Writing what is already there, or what another program writes too, is no race."""
        dtype = bare(values).dtype
        bits = bare(values).view(f"uint{8 * dtype.itemsize}")
        operands = [bits, slack_of(values)] if self.keeps_slack else [bits]
        for buffer, (index, ours, new, *slack), _ in self._writes(addresses, mask, who, *operands):
            writer, reader = buffer.logs(bits.itemsize)
            buffer.precision |= precision_of(values)
            if slack and not buffer.precision.exact:
                buffer.slack_as(dtype)[index] = slack[0]
            cells = buffer.view(bits.dtype)
            others = (writer[index] != _NOBODY) & (writer[index] != ours)
            if buffer.note_readers:
                others |= (reader[index] != _NOBODY) & (reader[index] != ours)
            if others.any() and (cells[index] != new)[others].any():
                raise buffer.race()
            cells[index], writer[index] = new, ours
            if (cells[index] != new).any():
                raise buffer.race()
            writer[index[others | (writer[index] != ours)]] = _SEVERAL

    def atomic(
        self,
        addresses: Array,
        mask: Array | None,
        who: Array,
        values: Sequence[Array],
        apply: Callable[..., None],
        commutes: bool,
        uses_the_old: bool = True,
    ) -> Numbers:
        """`apply(buffer, index, *values)` does the updates. Unless they commute, each cell may have only one user."""
        old, precision, slack = None, EXACT, None
        for buffer, (index, ours, *operands), (shape, keep, part) in self._writes(addresses, mask, who, *values):
            writer, reader = buffer.logs(values[0].itemsize)
            earlier = writer[index]
            shared = (earlier != _NOBODY) & (earlier != ours) & ((earlier != _ATOMIC) | (not commutes))
            shared |= (reader[index] != _NOBODY) & (reader[index] != ours)
            if shared.any() or (not commutes and len(np.unique(index)) < len(index)):
                raise buffer.race()
            if uses_the_old:
                buffer.updates_the_old |= bool((earlier == _NOBODY).any())
                buffer.note_use(index, values[0].itemsize)
            cells = buffer.view(values[0].dtype)
            old = np.zeros(shape, cells.dtype) if old is None else old
            lanes = (np.arange(old.size) if keep is None else np.flatnonzero(keep))[part]
            old.ravel()[lanes] = cells[index]
            precision |= buffer.precision
            if self.keeps_slack and not buffer.precision.exact:
                slack = np.zeros(shape) if slack is None else slack
                slack.ravel()[lanes] = buffer.slack_as(cells.dtype)[index]
            apply(buffer, index, *operands)
            writer[index] = _ATOMIC if commutes else ours
        return np.zeros_like(values[0]) if old is None else inexact(old, precision, slack)

    def note_padding(self, addresses: Array, width: int, is_written: bool) -> None:
        """The addresses may lie beyond the end of their buffer."""
        for number in np.unique(addresses >> APART):
            buffer, offsets = self.buffers[number - 1], addresses[addresses >> APART == number] - (number << APART)
            offsets = (offsets[:, None] + np.arange(width)).ravel()
            if buffer.padding is None:
                buffer.padding = np.zeros(len(buffer.data), bool)
            buffer.padding[offsets[offsets < len(buffer.data)]] = True
            buffer.padding_is_written |= is_written


def _unmasked(values: Array, mask: Array | None) -> Array:
    if mask is None:
        return values
    full = np.zeros(mask.shape, values.dtype)
    full[mask] = values
    return full


def _note_read(buffer: Buffer, index: Array, ours: Array, width: int) -> None:
    writer, reader = buffer.logs(width)
    earlier = writer[index]
    if ((earlier != _NOBODY) & (earlier != ours)).any():
        raise buffer.race()
    others = (reader[index] != _NOBODY) & (reader[index] != ours)
    reader[index] = ours
    reader[index[others | (reader[index] != ours)]] = _SEVERAL


def _column(who: Array, like: Array) -> Array:
    return who.reshape(-1, *[1] * (like.ndim - 1))


def _spread(addresses: Array, mask: Array | None) -> tuple[Array, Array | None]:
    if mask is None or mask.all():
        return addresses, None
    spread = np.broadcast_arrays(addresses, mask)
    return spread[0], spread[1]
