"""IR-to-IR repairs for released wheels. Each module here that defines `PATCH` is one; see CONTRIBUTING.md."""

from __future__ import annotations

import functools
import importlib
import pkgutil

from passlab.patches.patch import Patch


@functools.cache
def all_patches() -> tuple[Patch, ...]:
    modules = (importlib.import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    return tuple(module.PATCH for module in modules if hasattr(module, "PATCH"))


def patches_for(release: tuple[int, ...]) -> tuple[Patch, ...]:
    return tuple(patch for patch in all_patches() if release[:2] in patch.releases)
