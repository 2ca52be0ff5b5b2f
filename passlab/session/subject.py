"""What the user hands over: a script, or a file of IR."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from passlab.ir.parser import MAX_BYTES
from passlab.ir.text import Header, read_header
from passlab.model.errors import PasslabError
from passlab.model.files import read_text
from passlab.model.flags import read_opt_flags
from passlab.model.jobs import Script

IR_SUFFIXES = (".ttir", ".ttgir", ".mlir")


@dataclass(frozen=True)
class IrFile:
    path: str
    text: str
    header: Header
    passes: tuple[str, ...]  # If any, they take the place of the release's pipeline.


Subject = Script | IrFile


def load(name: str, arguments: Sequence[str] = ()) -> Subject:
    """`arguments` are a script's own, or pass flags for IR."""
    path = Path(name)
    if not path.is_file():
        raise PasslabError(f"{name}: {'is a folder, not a script' if path.is_dir() else 'no such file'}")
    if path.stat().st_size > MAX_BYTES:
        raise PasslabError(f"{name} is larger than {MAX_BYTES >> 20} MB")
    if path.suffix.lower() in IR_SUFFIXES:
        return _load_ir(path, arguments)
    if path.suffix == ".ipynb":
        raise PasslabError(f"{name} is a notebook; export it first with `jupyter nbconvert --to script`")
    _check_syntax(path)
    return Script(name, tuple(arguments))


def _load_ir(path: Path, flags: Sequence[str]) -> IrFile:
    text = read_text(path)
    header = read_header(text)
    if header.kernel is None:
        raise PasslabError(f"{path} holds no function")
    return IrFile(str(path), text, header, read_opt_flags(flags or header.run_flags).passes)


def _check_syntax(path: Path) -> None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(path.read_bytes(), str(path), "exec", dont_inherit=True)
    except OSError as error:
        raise PasslabError(f"cannot read {path}: {error.strerror}") from None
    except SyntaxError as error:
        line = f":{error.lineno}" if error.lineno else ""
        raise PasslabError(f"{path}{line}: syntax error: {error.msg}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise PasslabError(f"{path} is not a Python script: {error}") from None
