"""`passlab.apply_patches`: steers every later compile of the user's own program."""

from __future__ import annotations

import functools
import gc
import hashlib
import sys
from pathlib import Path
from typing import Any

from passlab.model.compiled import Diagnosis
from passlab.model.errors import PasslabError
from passlab.model.jobs import OPTIONAL_PASSES, Policy
from passlab.patches import patches_for
from passlab.patches.patch import LOWERING
from passlab.worker import release
from passlab.worker.compile import bindings
from passlab.worker.compile.steering import Steering

_policy = [Policy()]


def current() -> Policy:
    return _policy[0]


def apply(policy: Policy) -> None:
    if refused := [name for name in policy.skip if name not in OPTIONAL_PASSES]:
        raise PasslabError(f"{refused[0]} is not a pass that can be left out; those are: {', '.join(OPTIONAL_PASSES)}")
    for backend in release.backend_types().values():
        _wrap(backend)
    policy = Policy(policy.patch, tuple(sorted(set(policy.skip) & bindings.table().keys())))
    if policy != current():
        _policy[0] = policy
        _forget_compiled_kernels()


@functools.cache
def _wrap(backend: Any) -> None:
    add_stages, plain_hash = backend.add_stages, backend.hash

    @functools.wraps(add_stages)
    def add_steered_stages(self: Any, stages: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        add_stages(self, stages, *args, **kwargs)
        if current() != Policy():
            steering = Steering(current(), report=_explain_error if current().patch else None, ir_name=None)
            stages.update({name: functools.partial(steering.run_stage, name, make) for name, make in stages.items()})

    def keyed_hash(self: Any) -> str:
        """Part of the key of every entry in Triton's cache on disk."""
        return plain_hash(self) + ("" if current() == Policy() else f"-passlab-{current()}-{_own_checksum()}")

    backend.add_stages, backend.hash = add_steered_stages, keyed_hash


def _explain_error(mended: Diagnosis) -> None:
    """A patch that mends a pass's output runs after Triton has printed an error about it."""
    (patch,) = (each for each in patches_for(release.version()) if each.name == mended.patch)
    if patch.when != LOWERING and not patch.is_precaution:
        print(f"passlab: the {mended.patch} patch has mended the error above", file=sys.stderr)


@functools.cache
def _own_checksum() -> str:
    package = Path(__file__).parent.parent.parent
    files = sorted(path for folder in ("patches", "layout", "ir") for path in (package / folder).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def _forget_compiled_kernels() -> None:
    """Each kernel also keeps its binaries in memory, under a key that knows nothing of the backend."""
    from triton.runtime.jit import JITFunction

    for function in gc.get_objects():
        if issubclass(type(function), JITFunction):
            (function.device_caches if hasattr(function, "device_caches") else function.cache).clear()
