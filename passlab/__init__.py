"""passlab: the lab for Triton compiler bugs.

The public Python interface is the names in `__all__`, `passlab.layout` and `passlab.testing`. All else is internal.

PYTEST_DONT_REWRITE: pytest would warn that it is too late for that, in a program that has already imported passlab.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from passlab.model.version import __version__

if TYPE_CHECKING:
    from passlab.api import check, repro
    from passlab.model.errors import InternalError, PasslabError
    from passlab.model.findings import CheckReport
    from passlab.report.records import CellReport, ReproReport

__all__ = [
    "CellReport",
    "CheckReport",
    "InternalError",
    "PasslabError",
    "ReproReport",
    "__version__",
    "apply_patches",
    "check",
    "repro",
]


def __getattr__(name: str) -> object:
    """Loads the API on first use. Workers and `apply_patches` import this package too, and need none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'passlab' has no attribute {name!r}")
    return getattr(importlib.import_module("passlab.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def apply_patches(*, skip_passes: Iterable[str] = (), repairs: bool = True) -> None:
    """Repairs the known compiler bugs of the installed Triton, for every kernel compiled from now on.

    `skip_passes` names optional passes to leave out, as `passlab fix` suggests. A later call replaces an earlier one,
    and `apply_patches(repairs=False)` restores the plain compiler. Triton's caches keep the binaries of each apart.
    """
    from passlab.model.jobs import Policy
    from passlab.worker.compile import in_process

    in_process.apply(Policy(repairs, (skip_passes,) if isinstance(skip_passes, str) else tuple(skip_passes)))
