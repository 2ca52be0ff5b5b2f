"""The threads that run together, and the schedule that they follow."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from passlab.emulator.values import WARP, Array, collapsed, spread
from passlab.model.emulation import Site
from passlab.ptx.syntax import Instruction


@dataclass(frozen=True)
class Schedule:
    """Choices that the ISA leaves to the hardware. By default warps are in step, and copies are done when issued."""

    warp_order: int = 0  # With 1 the lowest warp that can run does, and with -1 the highest.
    shuffle: int = 0  # If not 0, a seed: it is a warp drawn at random, which runs up to its next store.
    late: bool = False  # Asynchronous work is done only when something waits for it.
    stale: bool = False  # `wgmma` and TMA see a store only after a proxy fence.
    junk: int = 0  # The byte that shared memory starts with.
    notes_reads: bool = False  # Keep a checksum of what each instruction loads.


@dataclass(frozen=True)
class Geometry:
    grid: tuple[int, ...]  # In clusters, which are Triton's programs. They are numbered with x fastest.
    cluster: tuple[int, ...]  # In blocks.
    block_threads: int

    @functools.cached_property
    def blocks(self) -> int:
        """Of a cluster, like the two below."""
        return math.prod(self.cluster)

    @functools.cached_property
    def threads(self) -> int:
        return self.blocks * self.block_threads

    @functools.cached_property
    def warps(self) -> int:
        return self.threads // WARP

    def site(self, instruction: Instruction, program: int, thread: int) -> Site:
        rank, in_block = divmod(thread, self.block_threads)
        corner, within = np.unravel_index(program, self.grid, "F"), np.unravel_index(rank, self.cluster, "F")
        block = tuple(int(start * side + step) for start, side, step in zip(corner, self.cluster, within))
        return Site(instruction.name, instruction.line, instruction.location, block, in_block)


class Batch:
    def __init__(self, geometry: Geometry, programs: Sequence[int], earlier: int) -> None:
        """`earlier` clusters have run before these."""
        self.geometry, self.programs, self.earlier = geometry, programs, earlier
        self.rows, self.threads = len(programs), geometry.threads
        self.thread: Array = np.arange(self.threads)[None]  # Within the cluster.
        self.warp: Array = self.thread // WARP
        self.lane: Array = self.thread % WARP
        self.rank: Array = self.thread // geometry.block_threads if geometry.blocks > 1 else np.zeros((1, 1), np.int64)

    def in_groups(self, values: Array, size: int) -> Array:
        """With the threads' axis split into groups of that size, and their members."""
        return spread(values, self.threads).reshape(len(values), -1, size)

    def groups_of(self, threads: Array, size: int) -> Array:
        """For each group of that size, whether any of its threads is among them."""
        if threads.shape[1] == 1:
            return collapsed(threads).repeat(self.threads // size, 1)
        return collapsed(np.asarray(self.in_groups(threads, size).any(-1)))

    def warps_of(self, threads: Array) -> Array:
        return self.groups_of(threads, WARP)

    def special_register(self, name: str) -> Array | None:
        kind, _, axis = name.partition(".")
        value = self._along(kind, "xyz".index(axis)) if axis in ("x", "y", "z") else self._plain(name)
        return None if value is None else np.atleast_2d(value).astype(np.uint32)

    def _along(self, name: str, axis: int) -> Array | int | None:
        geometry = self.geometry
        cluster = np.unravel_index(np.array(self.programs)[:, None], geometry.grid, "F")[axis]
        within = np.unravel_index(self.rank, geometry.cluster, "F")[axis]
        values: dict[str, Array | int] = {
            "%tid": 0 if axis else self.thread % geometry.block_threads,
            "%ntid": 1 if axis else geometry.block_threads,
            "%ctaid": collapsed(np.asarray(cluster)) * geometry.cluster[axis] + within,
            "%nctaid": geometry.grid[axis] * geometry.cluster[axis],
            "%clusterid": collapsed(np.asarray(cluster)),
            "%nclusterid": geometry.grid[axis],
            "%cluster_ctaid": np.asarray(within),
            "%cluster_nctaid": geometry.cluster[axis],
        }
        return values.get(name)

    def _plain(self, name: str) -> Array | int | None:
        own = 1 << self.lane
        values: dict[str, Array | int] = {
            "%laneid": self.lane,
            "%cluster_ctarank": self.rank,
            "%cluster_nctarank": self.geometry.blocks,
            "%lanemask_eq": own,
            "%lanemask_lt": own - 1,
            "%lanemask_le": 2 * own - 1,
            "%lanemask_ge": -own,
            "%lanemask_gt": -2 * own,
            "WARP_SZ": WARP,
        }
        return values.get(name)
