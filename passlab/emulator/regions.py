"""Allocations, and the reading and writing of them."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from passlab.emulator.batch import Batch
from passlab.emulator.order import Order
from passlab.emulator.shadow import Lanes, Manner, Shadow, Suspicions
from passlab.emulator.stops import MustWatch
from passlab.emulator.values import UNITS, Array, split, spread
from passlab.model.emulation import Place
from passlab.ptx.syntax import Instruction

WIDEST = 16  # Bytes that one lane of an access moves at most.


def padded(size: int) -> int:
    return max(-(-size // WIDEST), 1) * WIDEST


@dataclass(slots=True)
class Access:
    """Its columns are the cluster's threads; or, for TMA and `wgmma`, the pieces that they move."""

    instruction: Instruction
    address: Array
    size: int
    active: Array
    thread: Array  # For each column, who makes the access.
    agent: Array
    manner: Manner = Manner.PLAIN


class Region:
    """Memory that no other thread writes: parameters, constants and local memory."""

    def __init__(self, data: Array, stale: bool = False) -> None:
        """`data` has one row of bytes, or one for each cluster. For `stale`, see `Schedule`."""
        self.data = data
        self._as_fenced = data.copy() if stale else None

    def source(self, manner: Manner) -> Array:
        return self._as_fenced if manner is Manner.PROXY and self._as_fenced is not None else self.data

    def targets(self, manner: Manner) -> list[Array]:
        return [self.data] if manner is Manner.PLAIN or self._as_fenced is None else [self.data, self._as_fenced]

    def _show_to_proxy(self) -> None:
        if self._as_fenced is not None:
            self._as_fenced[:] = self.data

    def watch(self, part: Part, writes: bool) -> tuple[Shadow, bool] | None:
        """The shadow that is to see an access, and whether its first cluster stands for all."""
        return None

    def fenced_at(self, lanes: Lanes) -> Array | None:
        return None


class Buffer(Region):
    """Global memory. Most buffers are only read or only written, so reads are noted once it is known to be both."""

    def __init__(self, number: int, name: str, contents: bytes | int, stale: bool, suspicions: Suspicions) -> None:
        """A number in the place of `contents` gives so many zeros."""
        self.number, self.name, self.suspicions = number, name, suspicions
        if isinstance(contents, int):
            self.size, data = contents, np.zeros(padded(contents), np.uint8)
        else:
            self.size, data = len(contents), np.frombuffer(contents.ljust(padded(len(contents)), b"\0"), np.uint8)
        super().__init__(data[None], stale)
        self.shadow: Shadow | None = None
        self._was_read, self._fenced_at = False, 0

    @property
    def was_written(self) -> bool:
        return self.shadow is not None

    def contents(self) -> bytes:
        return self.data[0, : self.size].tobytes()

    def place(self, offset: int) -> Place:
        return Place("global", offset, self.name, self.size)

    def fence(self, time: int) -> None:
        """The writer or the reader may fence, so one in any block counts for all."""
        self._fenced_at = time
        self._show_to_proxy()

    def fenced_at(self, lanes: Lanes) -> Array | None:
        return np.full(1, self._fenced_at) if lanes.manner is Manner.PROXY else None

    def start_watching(self) -> Shadow:
        if not self.data.flags.writeable:
            self.data = self.data.copy()
        self.shadow = Shadow(self.data.size, self.place, self.suspicions, is_shared=False)
        return self.shadow

    def watch(self, part: Part, writes: bool) -> tuple[Shadow, bool] | None:
        if self.shadow is None and not writes:
            self._was_read = True
            return None
        if self.shadow is None and self._was_read:
            raise MustWatch(self.number)
        return self.shadow or self.start_watching(), False


class SharedMemory(Region):
    """A row holds the memory of a cluster's blocks, one after the other."""

    def __init__(self, batch: Batch, size: int, junk: int, stale: bool, suspicions: Suspicions) -> None:
        self.batch, self.size, self.stride = batch, size, padded(size)
        super().__init__(np.full((batch.rows, batch.geometry.blocks * self.stride), junk, np.uint8), stale)
        self._shadow = Shadow(self.data.shape[1], self.place, suspicions, is_shared=True)
        self._clusters_are_alike = True
        self._fenced_at: Array = np.zeros((1, batch.geometry.blocks), np.int64)

    def place(self, offset: int) -> Place:
        return Place("shared", offset % self.stride, size=self.size)

    def fence(self, blocks: Array, time: int) -> None:
        self._fenced_at = np.where(blocks, time, self._fenced_at)
        self._show_to_proxy()

    def fenced_at(self, lanes: Lanes) -> Array | None:
        if lanes.manner is not Manner.PROXY:
            return None
        return self._fenced_at[lanes.row % len(self._fenced_at), lanes.offset % self.data.shape[1] // self.stride]

    def watch(self, part: Part, writes: bool) -> tuple[Shadow, bool] | None:
        is_alike = len(part.offset) == len(part.active) == len(part.order.clocks) == len(self._fenced_at) == 1
        if self._clusters_are_alike and not is_alike:
            self._clusters_are_alike = False
            self._shadow.repeat(len(self.data))
        return self._shadow, self._clusters_are_alike


class Part:
    """The lanes of an access that lie in one region. Their offsets are aligned and in bounds, and the others' are 0."""

    def __init__(
        self, region: Region, access: Access, offset: Array, active: Array, batch: Batch, order: Order
    ) -> None:
        self.region, self.access, self.offset, self.active = region, access, offset, active
        self.batch, self.order = batch, order
        self.index = offset >> access.size.bit_length() - 1
        self._unit, self._columns = UNITS[access.size], access.thread.shape[1]

    def read(self) -> Array:
        memory = self.region.source(self.access.manner).view(self._unit)
        if len(memory) == 1:
            return memory[0].take(self.index)
        if len(self.index) == 1:
            return memory.take(self.index[0], 1)
        return memory.take(self.index + np.arange(len(memory))[:, None] * memory.shape[1])

    def write(self, values: Array, backwards: bool = False) -> None:
        """Where lanes meet, the last wins, or the first if `backwards`."""
        step = -1 if backwards else 1
        for target in self.region.targets(self.access.manner):
            memory = target.view(self._unit)
            if len(memory) > 1 and len(self.index) == len(self.active) == 1:
                columns = np.flatnonzero(spread(self.active, self._columns))[::step]
                memory[:, spread(self.index, self._columns)[0, columns]] = spread(values, self._columns)[:, columns]
            else:
                memory.ravel()[self.cells()[::step]] = self.flat(values)[::step]

    def flat(self, values: Array, alike: bool = False) -> Array:
        """The values of the lanes that act, in all clusters or only in the first."""
        shape = (1 if alike else self.batch.rows, self._columns)
        whole = values if values.shape == shape else np.broadcast_to(values, shape)
        return whole.ravel() if self._all_act else whole[np.broadcast_to(self.active, shape)]

    def unflattened(self, values: Array) -> Array:
        whole = np.zeros((self.batch.rows, self._columns), values.dtype)
        whole[np.broadcast_to(self.active, whole.shape)] = values
        return whole

    def cells(self) -> Array:
        """For each lane that acts, its index in the whole region."""
        data = self.region.data
        return self.flat(
            self.index if len(data) == 1 else self.index + self._rows * (data.shape[1] // self.access.size)
        )

    def note_read(self) -> bool:
        """Returns whether it meets another warp's strong write."""
        if watching := self._watching(writes=False):
            shadow, lanes, _ = watching
            return shadow.note_read(lanes, self.region.fenced_at(lanes))
        return False

    def note_write(self, values: Array | None) -> bool:
        """Without `values`, the write is taken to change what is there. Returns as `note_read` does."""
        if watching := self._watching(writes=True):
            shadow, lanes, alike = watching
            return shadow.note_write(lanes, functools.partial(self._changes, values, lanes, alike))[0]
        return False

    def store(self, values: Array, backwards: bool) -> None:
        watching = self._watching(writes=True)
        if watching is None:
            self.write(values, backwards)
            return
        shadow, lanes, alike = watching
        changes = functools.partial(self._changes, values, lanes, alike)
        _, stamps = shadow.note_write(lanes, changes)
        self.write(values, backwards)
        shadow.note_overwritten(lanes, stamps, changes)

    @functools.cached_property
    def _all_act(self) -> bool:
        return bool(self.active.all())

    @property
    def _rows(self) -> Array:
        return np.arange(self.batch.rows)[:, None]

    def _watching(self, writes: bool) -> tuple[Shadow, Lanes, bool] | None:
        watched = self.region.watch(self, writes)
        if watched is None:
            return None
        (shadow, alike), access, data = watched, self.access, self.region.data
        shadow.batch, shadow.order = self.batch, self.order
        rows = self._rows[:1] if alike else self._rows
        offset = self.offset if alike or len(data) == 1 else self.offset + rows * data.shape[1]
        arrays = (self.flat(each, alike) for each in (offset, rows, access.thread, access.agent))
        return shadow, Lanes(access.instruction, access.manner, access.size, *arrays), alike

    def _changes(self, values: Array | None, lanes: Lanes, alike: bool) -> Array:
        if values is None:
            return lanes.row
        word = UNITS[min(self.access.size, 8)]
        differs = self.flat((split(self.read(), word) != split(values, word)).any(-1))
        if not alike:
            return np.where(differs, lanes.row, -1)
        by_cluster = differs.reshape(self.batch.rows, -1)
        return np.where(by_cluster.any(0), by_cluster.argmax(0), -1)
