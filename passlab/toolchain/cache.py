"""Keeps what passlab leaves on disk within bounds. It removes only what passlab made, and no live run holds."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from passlab.model import scratch
from passlab.model.errors import Error, PasslabError
from passlab.model.files import DRAFT_PREFIX, size_of, write_file
from passlab.toolchain.releases import cache_folder

MOST_FAILURES, MOST_FAILURE_BYTES = 1000, 100 << 20
MOST_LIT_FOLDERS = 20
WORK_FOLDERS = {"inductor": 200 << 20, "exec": 4 << 30, "proofs": 200 << 20}  # With the most bytes for each.
_MEASURED_SECONDS = 3600
_DRAFT_SECONDS = 3600  # No write takes as long, so an older draft is one of a run that was killed.
_SAVED_NAME = re.compile(r".*-([0-9a-f]{8})\.\w+")


@dataclass
class Freed:
    count: int = 0
    size: int = 0
    in_use: int = 0  # Left alone, since a live run holds them.


def failures_folder() -> Path:
    return cache_folder() / "failures"


def saved_name(stem: str, suffix: str, content: bytes) -> str:
    """It holds the start of the content's hash. That tells passlab's files from any that the user made or edited."""
    return re.sub(r"[^\w.-]", "_", f"{stem}-{_short_hash(content)}.{suffix}")


def _short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def save_failure(name: str, content: bytes) -> Path | None:
    """Saves a file with a `saved_name`, and drops the oldest ones. None if the cache cannot be written."""
    path = failures_folder() / name
    prune_failures(MOST_FAILURES - 1, MOST_FAILURE_BYTES - len(content))
    try:
        write_file(path, content)
    except (Error, OSError):
        return None
    return path


def save_script(stem: str, code: str) -> Path:
    """It lies among the failures, and goes as they do."""
    content = code.encode(errors="replace")
    path = failures_folder() / saved_name(stem[:80], "py", content)
    if not (_is_as_saved(path) or save_failure(path.name, content)):
        raise PasslabError(f"cannot write {path}; PASSLAB_CACHE names another folder")
    return path


@dataclass(frozen=True, order=True)
class _Entry:
    modified: float
    size: int
    path: Path


def _newest_first(folder: Path, name: str | re.Pattern[str]) -> list[_Entry]:
    entries = []
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            with contextlib.suppress(FileNotFoundError):  # Another run prunes too.
                if re.fullmatch(name, path.name) and not path.is_symlink():
                    status = path.stat()
                    entries.append(_Entry(status.st_mtime, status.st_size, path))
    return sorted(entries, reverse=True)


def _is_as_saved(path: Path) -> bool:
    return path.is_file() and path.stem.endswith(_short_hash(path.read_bytes()))


def prune_failures(most: int = 0, most_bytes: int = 0) -> Freed:
    freed, total = Freed(), 0

    def remove(entry: _Entry, is_ours: Callable[[Path], bool]) -> None:
        with contextlib.suppress(OSError):
            if is_ours(entry.path):
                entry.path.unlink()
                freed.count, freed.size = freed.count + 1, freed.size + entry.size

    for number, entry in enumerate(_newest_first(failures_folder(), _SAVED_NAME), 1):
        total += entry.size
        if number > most or total > most_bytes:
            remove(entry, _is_as_saved)
    for entry in _newest_first(failures_folder(), re.escape(DRAFT_PREFIX) + "[0-9a-f]{32}"):
        if entry.modified < time.time() - _DRAFT_SECONDS:
            remove(entry, Path.is_file)
    return freed


@contextlib.contextmanager
def lit_folder(digest: str) -> Iterator[Path]:
    """Where lit keeps the output and the times of one suite on one release."""
    folder = cache_folder() / "lit" / digest
    folder.mkdir(parents=True, exist_ok=True)
    with scratch.held(folder):
        folder.touch()
        prune_lit(MOST_LIT_FOLDERS)
        yield folder


def prune_lit(most: int = 0) -> Freed:
    oldest = _newest_first(cache_folder() / "lit", "[0-9a-f]{24}")[most:]
    return remove_unused((entry.path for entry in oldest), lambda folder: shutil.rmtree(folder, ignore_errors=True))


@contextlib.contextmanager
def work_folder(name: str) -> Iterator[str | None]:
    """One of `WORK_FOLDERS`, which others fill. It is emptied once it is too large. None if it cannot be made."""
    folder = cache_folder() / name
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _empty_if_large(folder, WORK_FOLDERS[name])
            stack.enter_context(scratch.held(folder))
        except OSError:
            yield None
        else:
            yield str(folder) if os.access(folder, os.W_OK) else None


def _empty_if_large(folder: Path, most_bytes: int) -> None:
    """Measuring takes time, so it is done once an hour."""
    measured = folder / ".measured"
    if not measured.exists() or measured.stat().st_mtime < time.time() - _MEASURED_SECONDS:
        if size_of(folder) > most_bytes:
            remove_unused([folder], scratch.empty_scratch)
        measured.touch()


def prune_work() -> Freed:
    folders = (cache_folder() / name for name in WORK_FOLDERS)
    return remove_unused(filter(Path.is_dir, folders), lambda folder: shutil.rmtree(folder, ignore_errors=True))


def prune_scratch() -> Freed:
    """Removes the temporary folders of runs that were killed."""
    return remove_unused(scratch.all_scratch(), scratch.remove_scratch)


def remove_unused(folders: Iterable[Path], remove: Callable[[Path], None]) -> Freed:
    freed = Freed()
    for folder in folders:
        with scratch.if_unused(folder) as unused:
            if unused:
                size = size_of(folder)
                remove(folder)
                if not folder.exists():
                    freed.count, freed.size = freed.count + 1, freed.size + size
            elif folder.is_dir():
                freed.in_use += 1
    return freed
