"""Folders that a run holds while it lives, so that another run can tell what is safe to remove.

A run holds a folder by a shared `flock` on it, which the kernel drops however the run ends. Whoever removes the
folder first takes the exclusive lock. Process ids would not do: they are reused, and differ between containers.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "passlab-"
_MARKER = ".passlab-scratch"  # A user's folder may have the prefix too.


@contextlib.contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def held(folder: Path) -> Iterator[None]:
    with _opened(folder) as descriptor:
        with contextlib.suppress(OSError):  # Where a file system has no locks, `if_unused` never yields True.
            fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield


@contextlib.contextmanager
def if_unused(folder: Path) -> Iterator[bool]:
    """Yields whether no run holds the folder. If so, none can until the block ends."""
    with contextlib.ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context(_opened(folder)), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            unused = False
        else:
            unused = True
        yield unused


@contextlib.contextmanager
def new_scratch() -> Iterator[Path]:
    """A run's temporary folder. It is marked only once it is held, so it is never taken for an abandoned one."""
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    try:
        with held(folder):
            (folder / _MARKER).touch()
            yield folder
    finally:
        remove_scratch(folder)


def remove_scratch(folder: Path) -> None:
    """The marker goes last, so that a removal that is cut short can be finished by another run."""
    with contextlib.suppress(OSError):
        empty_scratch(folder)
    shutil.rmtree(folder, ignore_errors=True)


def remove_when_abandoned(folder: Path) -> None:
    """For a worker whose parent has hung up. One that died lets go of the folder an instant later."""
    for _ in range(10):
        with if_unused(folder) as unused:
            if unused:
                remove_scratch(folder)
                return
        time.sleep(0.02)


def empty_scratch(folder: Path, keep: tuple[str, ...] = ()) -> None:
    """Files whose names start with one of `keep` stay."""
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif not path.name.startswith((_MARKER, *keep)):
            path.unlink(missing_ok=True)


def all_scratch() -> Iterator[Path]:
    """This user's, of live runs and dead ones."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if not folder.is_symlink() and folder.stat().st_uid == os.geteuid() and (folder / _MARKER).is_file():
                yield folder
