"""The worker's half of `model/launch_options.py`."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from passlab.model.launch_options import VARIED


def with_options(src: Any, own: Any, wanted: Mapping[str, Any]) -> Any:
    """Triton's source as a launch with the `wanted` options would make it. `own` are its own, parsed."""
    changed = {name: wanted[name] for name in VARIED if wanted.get(name, getattr(own, name)) != getattr(own, name)}
    if not (changed and hasattr(src, "fn")):
        return src
    src = copy.copy(src)
    src.constants = {key: changed.get(_name(src, key), value) for key, value in src.constants.items()}
    return src


def _name(src: Any, key: str | int | tuple[int, ...]) -> str:
    """Up to 3.2 constants are keyed by name or position, and later by their path through tuples."""
    if isinstance(key, tuple):
        return src.fn.arg_names[key[0]] if len(key) == 1 else ""
    return key if isinstance(key, str) else src.fn.arg_names[key]
