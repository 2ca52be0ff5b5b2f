"""Tells which kind of subject the user has named."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from passlab.ir.parser import MAX_BYTES
from passlab.model.errors import PasslabError
from passlab.model.files import open_text
from passlab.model.jobs import MODULE_FLAG
from passlab.session import module
from passlab.session.cache_folder import cached_compiles, load_cache
from passlab.session.document import load_markdown, load_notebook
from passlab.session.ir_file import IR_SUFFIXES, is_plain_ir, load_ir
from passlab.session.log import NoIr, load_log
from passlab.session.script import ScriptFile, parse_script
from passlab.session.session import Subject
from passlab.session.trace import TRACE_SUFFIXES, load_traces

_LOG_SUFFIXES = (".log", ".out", ".err", ".stderr", ".stdout")
_UNUSABLE = {
    (".ptx", ".cubin", ".llir", ".sass", ".ll"): "is a late stage of a compile; give the .ttir or .ttgir beside it",
    (".gz", ".zip", ".tar", ".tgz", ".xz", ".bz2", ".zst"): "is an archive; unpack it, and give what it holds",
    (".bundle",): "is a bundle; `passlab run` takes it",
}
_SCRIPT_START = re.compile(r"^(?:import \w|from [\w.]+ import |@triton)", re.M)
_HEAD = 1 << 16


def load(name: str, arguments: Sequence[str] = ()) -> Subject:
    """`arguments` are a script's own or pytest's, or pass flags for IR. A module is named as in `-m package.tool`."""
    path = Path(name)
    if name.startswith(MODULE_FLAG):
        return module.load_module(name.removeprefix(MODULE_FLAG), arguments)
    if "::" in name and Path(name.partition("::")[0]).is_file():
        return module.load_tests(name, arguments)
    if path.is_dir():
        return _load_folder(path, arguments)
    if path.is_file():
        return _load_file(name, arguments)
    if name == module.TORCHRUN:
        return module.load_torchrun(arguments)
    raise PasslabError(f"{name}: is not a regular file; save it to one" if path.exists() else f"{name}: no such file")


def _load_folder(path: Path, arguments: Sequence[str]) -> Subject:
    if module.holds_tests(path):
        return module.load_tests(str(path), arguments)
    if compiles := cached_compiles(path):
        return load_cache(path, compiles, arguments)
    if traces := sorted(each for suffix in TRACE_SUFFIXES for each in path.rglob(f"*{suffix}")):
        return load_traces(path, traces, arguments)
    raise PasslabError(
        f"{path}: is a folder with no tests (test_*.py), no IR of Triton's cache (.ttir) and no tritonparse trace "
        "(.ndjson); name a script in it, or run the job again with TRITON_CACHE_DIR set to a new folder"
    )


def _load_file(name: str, arguments: Sequence[str]) -> Subject:
    path = Path(name)
    suffix, is_large = path.suffix.lower(), path.stat().st_size > MAX_BYTES
    if name.lower().endswith(TRACE_SUFFIXES):
        return load_traces(path, [path], arguments)
    if advice := next((advice for suffixes, advice in _UNUSABLE.items() if suffix in suffixes), None):
        raise PasslabError(f"{name} {advice}")
    if is_large and suffix in (".py", ".ipynb", *IR_SUFFIXES):
        raise PasslabError(f"{name} is larger than {MAX_BYTES >> 20} MB")
    if suffix in IR_SUFFIXES:
        return load_ir(path, arguments) if is_plain_ir(path) else load_log(path, arguments)
    if suffix == ".ipynb":
        return load_notebook(path, arguments)
    if suffix == ".py":
        return _load_python(name, arguments)
    if is_large or suffix in _LOG_SUFFIXES:
        return load_log(path, arguments)
    return _load_markdown(path, arguments) if suffix in (".md", ".markdown") else _load_unnamed(name, arguments)


def _load_python(name: str, arguments: Sequence[str]) -> Subject:
    if module.needs_pytest(parse_script(Path(name))):
        return module.load_tests(name, arguments)
    return ScriptFile(name, tuple(arguments))


def _load_markdown(path: Path, arguments: Sequence[str]) -> Subject:
    """A script is worth more than a log, since it can be shrunk as source."""
    document = load_markdown(path, arguments)
    if document and document.can_launch:
        return document
    try:
        return load_log(path, arguments)
    except NoIr:
        if document:
            return document
        raise


def _load_unnamed(name: str, arguments: Sequence[str]) -> Subject:
    """Its suffix says nothing. It is run only if all of it is Python."""
    path = Path(name)
    with open_text(path) as file:
        head = file.read(_HEAD)
    if not _SCRIPT_START.search(head):
        return load_log(path, arguments)
    try:
        parse_script(path)
    except PasslabError as not_python:
        try:
            return load_log(path, arguments)
        except NoIr:
            raise not_python from None
    return ScriptFile(name, tuple(arguments))
