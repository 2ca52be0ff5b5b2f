"""Tells which kind of subject a file is."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from passlab.ir.parser import MAX_BYTES
from passlab.model.errors import PasslabError
from passlab.session.ir_file import IR_SUFFIXES, load_ir
from passlab.session.script import load_script
from passlab.session.session import Subject


def load(name: str, arguments: Sequence[str] = ()) -> Subject:
    """`arguments` are a script's own, or pass flags for IR."""
    path = Path(name)
    if not path.is_file():
        raise PasslabError(f"{name}: {'is a folder, not a script' if path.is_dir() else 'no such file'}")
    if path.stat().st_size > MAX_BYTES:
        raise PasslabError(f"{name} is larger than {MAX_BYTES >> 20} MB")
    if path.suffix.lower() in IR_SUFFIXES:
        return load_ir(path, arguments)
    if path.suffix == ".ipynb":
        raise PasslabError(f"{name} is a notebook; export it first with `jupyter nbconvert --to script`")
    return load_script(name, arguments)
