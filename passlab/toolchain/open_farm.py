"""Chooses between a farm on this machine and one on a cluster."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from passlab.model.jobs import Limits
from passlab.model.transcript import Transcript
from passlab.toolchain.farm import Farm, LocalFarm


@contextlib.contextmanager
def open_farm(
    limits: Limits, transcript: Transcript | None, ray_address: str | None = None, most: int | None = None
) -> Iterator[Farm]:
    """A cluster is used whole, unless `most` limits the jobs at a time."""
    if ray_address is None:
        farm: Farm = LocalFarm(limits, transcript)
    else:
        from passlab.toolchain.cluster import Cluster

        farm = Cluster(limits, transcript, ray_address, most)
    try:
        yield farm
    finally:
        farm.close()
