"""A trace of tritonparse's as a subject: one line of JSON for each event, of which compilations hold their IR."""

from __future__ import annotations

import gzip
import json
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from passlab.model.capture import CaptureNote, IrCutOff, ModulesLeftOut
from passlab.model.errors import PasslabError
from passlab.session.found_ir import FoundIr, Module, compiled_module, found_ir
from passlab.session.log_scan import MOST_MODULES

TRACE_SUFFIXES = (".ndjson", ".ndjson.gz")
_COMPRESSED = (".gz", ".bin.ndjson")


def load_traces(name: Path, paths: Sequence[Path], flags: Sequence[str]) -> FoundIr:
    modules: dict[object, Module] = {}
    notes: dict[CaptureNote, None] = {}
    for path in paths:
        for number, event in enumerate(_events(path), 1):
            if event is None:
                notes[IrCutOff(number)] = None
            elif module := _module_of(event):
                modules.setdefault((module.text, module.target, *module.options.items()), module)
            if len(modules) > MOST_MODULES:
                del modules[next(iter(modules))]
                notes[ModulesLeftOut(MOST_MODULES)] = None
    if not modules:
        raise PasslabError(
            f"{name} holds no whole compilation event of tritonparse's with IR. It records only compiles that end "
            "well: for a crash, give passlab the log, or Triton's cache (~/.triton/cache, or TRITON_CACHE_DIR)"
        )
    return found_ir(str(name), modules.values(), list(notes)[:2], flags)


def _events(path: Path) -> Iterator[Any]:
    """None stands for a line that is cut off."""
    try:
        with gzip.open(path) if path.name.endswith(_COMPRESSED) else path.open("rb") as file:
            for line in file:
                try:
                    yield json.loads(line) if line.strip() else {}
                except ValueError:
                    yield None
    except EOFError:
        yield None
    except (gzip.BadGzipFile, zlib.error):
        raise PasslabError(f"{path} is not compressed with gzip; unpack it to a file that ends in .ndjson") from None


def _module_of(event: Any) -> Module | None:
    match event:
        case {"event_type": "compilation", "payload": {"file_content": dict(files), "metadata": dict(metadata)}}:
            # In the place of a large file, it records a remark.
            texts = {name.rpartition(".")[2]: text for name, text in files.items() if "tt.func" in str(text)}
            return compiled_module(texts, metadata)
    return None
