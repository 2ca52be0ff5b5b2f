"""The address spaces: from an address to a region, or to a fault.

Global addresses are generic ones. Buffer n starts at `buffer_address(n)`, so far from the next that a stray address
still tells which it left. Each other space has small addresses of its own, and a window among the generic ones.
As on Hopper, an address in shared memory has its block's rank in the cluster from bit 24 up, and starts at 1,024.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from passlab.emulator.batch import Batch
from passlab.emulator.order import Order
from passlab.emulator.regions import Access, Buffer, Part, Region, SharedMemory, padded
from passlab.emulator.stops import Faulted
from passlab.emulator.values import Array, at, collapsed, first_of
from passlab.emulator.visits import Visits
from passlab.model.emulation import WINDOW_BITS, MachineFault, Place, Trouble

RANK_AT, SHARED_START = 24, 1024
_WINDOWS = {1: "cluster", 2: "local", 3: "const", 4: "param"}
_FIRST_BUFFER = 8


def buffer_address(number: int) -> int:
    return _FIRST_BUFFER + number << WINDOW_BITS


def window(space: str) -> int:
    """What `cvta` adds to an address of that space."""
    name = "cluster" if space == "shared" else space
    return next((number << WINDOW_BITS for number, each in _WINDOWS.items() if each == name), 0)


class Memory:
    """A space is "generic", "global", "shared" (the block's own), "cluster", "local", "const" or "param"."""

    def __init__(
        self,
        batch: Batch,
        order: Order,
        buffers: Mapping[int, Buffer],
        shared: SharedMemory,
        constants: Mapping[str, bytes],
        local_size: int,
    ) -> None:
        """`buffers` are by their windows."""
        self.batch, self.order, self.shared = batch, order, shared
        self.buffers, self._by_number = list(buffers.values()), buffers
        self.visits = Visits(batch, order)
        self._constants, self._local_size = constants, local_size
        self._regions = {
            space: Region(np.frombuffer(data.ljust(padded(len(data)), b"\0"), np.uint8)[None])
            for space, data in constants.items()
        }
        if local_size:
            self._regions["local"] = Region(np.zeros((batch.rows, batch.threads * padded(local_size)), np.uint8))

    def locate(self, space: str, access: Access) -> list[Part]:
        """The addresses are int64."""
        if space in ("generic", "global"):
            return self._by_window(space, access)
        return [self._in_space(space, access, access.address, access.active)]

    def bytes_at(self, address: int, most: int) -> bytes:
        """Of global memory, for the emulator's own use."""
        number, offset = divmod(address, 1 << WINDOW_BITS)
        return self._buffer(number).data[0, offset : offset + most].tobytes() if self._is_buffer(number) else b""

    def fault(self, trouble: Trouble, access: Access, lanes: Array, place: Place | None = None) -> NoReturn:
        row, column = first_of(lanes)
        site = self.batch.geometry.site(access.instruction, self.batch.programs[row], at(access.thread, 0, column))
        raise Faulted(MachineFault(trouble, site, place, access.size))

    def _by_window(self, space: str, access: Access) -> list[Part]:
        parts, active, address = [], access.active, access.address
        while True:
            number = at(address, *first_of(active)) + (1 << WINDOW_BITS - 1) >> WINDOW_BITS
            offset = _zero_unless(active, address - (number << WINDOW_BITS))
            is_alone = self._is_buffer(number) and _fits(offset, self._buffer(number).size, access.size)
            here = active if is_alone else active & (offset + (1 << WINDOW_BITS - 1) >> WINDOW_BITS == 0)
            if self._is_buffer(number):
                buffer = self._buffer(number)
                if not is_alone:
                    offset = self._checked(access, offset, here, buffer.place(0))
                parts.append(Part(buffer, access, offset, here, self.batch, self.order))
            elif space == "generic" and number in _WINDOWS:
                parts.append(self._in_space(_WINDOWS[number], access, offset, here))
            else:
                self.fault(Trouble.STRAY, access, here, Place("global", at(address, *first_of(here))))
            if is_alone or not (active := active & ~here).any():
                return parts

    def _is_buffer(self, number: int) -> bool:
        return number in self._by_number

    def _buffer(self, number: int) -> Buffer:
        return self._by_number[number]

    def _in_space(self, space: str, access: Access, address: Array, active: Array) -> Part:
        if space in ("shared", "cluster"):
            return self._in_shared(space, access, collapsed(address), collapsed(active))
        size = self._local_size if space == "local" else len(self._constants[space])
        offset = self._checked(access, address, active, Place(space, 0, size=size))
        if space == "local":
            offset = offset + access.thread * padded(size)
        return Part(self._regions[space], access, offset, active, self.batch, self.order)

    def _in_shared(self, space: str, access: Access, address: Array, active: Array) -> Part:
        geometry, shared, whole = self.batch.geometry, self.shared, Place("shared", 0, size=self.shared.size)
        if geometry.blocks == 1:
            offset = self._checked(access, address - SHARED_START, active, whole)
        else:
            own = access.thread // geometry.block_threads
            rank = np.clip(address >> RANK_AT, 0, geometry.blocks - 1) if space == "cluster" else own
            offset = self._checked(access, address - (rank << RANK_AT) - SHARED_START, active, whole)
            offset = offset + rank * shared.stride
            if space == "cluster" and (too_late := self.visits.note(access, rank, active)).any():
                self.fault(Trouble.BLOCK_HAS_EXITED, access, too_late)
        return Part(shared, access, offset, active, self.batch, self.order)

    def _checked(self, access: Access, offset: Array, active: Array, whole: Place) -> Array:
        offset = _zero_unless(active, offset)
        if not _fits(offset, whole.size, access.size):
            stray = active & ((offset < 0) | (offset > whole.size - access.size))
            trouble, lanes = (Trouble.MISALIGNED, offset % access.size != 0)
            if not lanes.any():
                trouble, lanes = Trouble.STRAY, stray
            self.fault(
                trouble, access, lanes, Place(whole.memory, at(offset, *first_of(lanes)), whole.name, whole.size)
            )
        return offset


def _zero_unless(active: Array, offset: Array) -> Array:
    return offset if active.all() else offset * active


def _fits(offset: Array, room: int, size: int) -> bool:
    all_bits = int(np.bitwise_or.reduce(offset, None))
    return all_bits >= 0 and all_bits % size == 0 and (all_bits <= room - size or offset.max() <= room - size)
