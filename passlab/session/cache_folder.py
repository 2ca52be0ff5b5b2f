"""A folder of Triton's cache as a subject. A compile that failed leaves its IR there, and no metadata."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from passlab.ir.text import Header
from passlab.model.capture import CaptureNote, CompiledLeftOut, ModulesLeftOut
from passlab.model.errors import PasslabError
from passlab.model.files import read_text
from passlab.session.found_ir import FoundIr, Module, compiled_module, found_ir
from passlab.session.log_scan import MOST_MODULES

_STAGES = ("source", "ttir", "ttgir")


def cached_compiles(folder: Path) -> list[dict[str, Path]]:
    """The files of each by stage, the newest last."""
    compiles: dict[Path, dict[str, Path]] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix[1:] in _STAGES and path.is_file():
            compiles.setdefault(path.with_suffix(""), {})[path.suffix[1:]] = path
    return sorted(compiles.values(), key=lambda files: max(path.stat().st_mtime for path in files.values()))


def load_cache(folder: Path, compiles: Sequence[dict[str, Path]], flags: Sequence[str]) -> FoundIr:
    """If some compiles failed, only those."""
    failed = [files for files in compiles if not _metadata_path(files).is_file()]
    chosen = failed or compiles
    notes: list[CaptureNote] = [CompiledLeftOut(len(compiles) - len(failed))] if len(chosen) < len(compiles) else []
    notes += [ModulesLeftOut(MOST_MODULES)] if len(chosen) > MOST_MODULES else []
    modules = []
    for files in chosen[-MOST_MODULES:]:
        texts = {stage: read_text(path) for stage, path in files.items()}
        module = compiled_module(texts, _metadata(files))
        if module is None or module.header.kernel is None:
            raise PasslabError(f"{next(iter(files.values()))} holds no function; remove it, or copy the cache again")
        if failed and {"ttir", "ttgir"} <= texts.keys():
            modules.append(_from_its_ttir(texts["ttir"], module.header))
        modules.append(dataclasses.replace(module, never_ended=bool(failed)))
    return found_ir(str(folder), modules, notes, flags)


def _from_its_ttir(text: str, ttgir: Header) -> Module:
    """The TTGIR is what failed. Only the TTIR can show other options and releases, but its stages are not recorded."""
    target = ttgir.foreign_target or (f"{ttgir.arch.backend}:{ttgir.arch.processor}" if ttgir.arch else None)
    return Module(text, "ttgir", target, {"num_warps": ttgir.num_warps or 4, "num_ctas": ttgir.num_ctas})


def _metadata_path(files: dict[str, Path]) -> Path:
    return next(iter(files.values())).with_suffix(".json")


def _metadata(files: dict[str, Path]) -> dict[str, Any]:
    path = _metadata_path(files)
    try:
        return dict(json.loads(read_text(path))) if path.is_file() else {}
    except (ValueError, TypeError):
        raise PasslabError(f"{path} is not the metadata of a kernel; remove it, or copy the cache again") from None
