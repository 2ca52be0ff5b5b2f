"""passlab: the lab for Triton compiler bugs.

The public Python interface is `apply_patches`, `passlab.layout` and `passlab.testing`. All else is internal.
"""

from __future__ import annotations

from collections.abc import Iterable

from passlab.model.version import __version__

__all__ = ["__version__", "apply_patches"]


def apply_patches(*, skip_passes: Iterable[str] = (), repairs: bool = True) -> None:
    """Repairs the known compiler bugs of the installed Triton, for every kernel compiled from now on.

    `skip_passes` names optional passes to leave out, as `passlab fix` suggests. A later call replaces an earlier one,
    and `apply_patches(repairs=False)` restores the plain compiler. Triton's caches keep the binaries of each apart.
    """
    from passlab.model.jobs import Policy
    from passlab.worker.compile import in_process

    in_process.apply(Policy(repairs, (skip_passes,) if isinstance(skip_passes, str) else tuple(skip_passes)))
