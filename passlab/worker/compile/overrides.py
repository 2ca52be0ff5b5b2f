"""Files that take the place of a stage's output, by the option `ir_override` or by TRITON_KERNEL_OVERRIDE."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from passlab.model.files import Blobs
from passlab.model.jobs import STAGES


def overrides_for(src: Any, options: dict[str, Any], blobs: Blobs) -> dict[str, str]:
    """Blob names by stage. They are read at the launch, since a script may remove its files before cells compile."""
    if _is_enabled() and hasattr(src, "fn"):
        from triton.runtime.cache import get_override_manager

        folder = get_override_manager(src.hash())
        paths = {stage: folder.get_file(f"{src.name[:150]}.{stage}") for stage in STAGES}
    else:
        named = options.get("ir_override") or ""
        paths = {stage: named for stage in STAGES if named.endswith(f".{stage}")}
    return {stage: blobs.put(Path(path).read_bytes()) for stage, path in paths.items() if path}


def _is_enabled() -> bool:
    knobs = sys.modules.get("triton.knobs")
    return bool(knobs.compilation.override) if knobs else os.environ.get("TRITON_KERNEL_OVERRIDE") == "1"
