"""Chooses between a farm on this machine and one on a cluster."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from passlab.toolchain.farm import Farm, LocalFarm
from passlab.toolchain.lab import Limits


@contextlib.contextmanager
def open_farm(limits: Limits, ray_address: str | None = None, most: int | None = None) -> Iterator[Farm]:
    """A cluster is used whole, unless `most` limits the jobs at a time."""
    if ray_address is None:
        farm: Farm = LocalFarm(limits)
    else:
        from passlab.toolchain.cluster import Cluster

        farm = Cluster(limits, ray_address, most)
    try:
        yield farm
    finally:
        farm.close()
