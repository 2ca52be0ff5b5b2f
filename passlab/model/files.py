"""Writing files whole or not at all, and never over the user's own."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import json
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from passlab.model.errors import DiskFull, PasslabError, disk_full

COLOUR = re.compile(r"(?:\x1b|\^\[|\\u001b|#033|\u241b)\[[0-9;?]*[A-Za-z]")  # A terminal's code, as logs spell it.
DRAFT_PREFIX = ".passlab-"


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout.
        yield path
        return
    path = path.resolve()
    draft = path.with_name(f"{DRAFT_PREFIX}{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        os.replace(draft, path)
    except OSError as error:
        if disk_full(error):
            raise DiskFull(f"cannot write {path}") from None
        raise PasslabError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def claim(path: Path, ours: Callable[[Path], bool]) -> None:
    """Refuses, before any work is done, an output that cannot be written or would replace the user's file."""
    if path.is_dir():
        raise PasslabError(f"{path} is a folder; name a file")
    if path.is_file() and path.stat().st_size and not ours(path):
        raise PasslabError(f"{path} exists and was not written by passlab; choose another name or remove it")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not path.exists() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise PasslabError(f"cannot write {path}: {folder} is not a writable folder")


def claim_folder(path: Path) -> None:
    """Refuses, before any work is done, a folder that cannot be made or written to."""
    nearest = next(each for each in (path.absolute(), *path.absolute().parents) if os.path.lexists(each))
    try:
        tempfile.TemporaryFile(dir=nearest).close()  # `os.access` tells root that it may write anywhere.
    except OSError as error:
        raise PasslabError(f"cannot write to {path}: {error.strerror}") from None


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


def starts_with(*markers: str) -> Callable[[Path], bool]:
    """Recognises passlab's own files by a marker near their start."""

    def ours(path: Path) -> bool:
        with path.open("rb") as file:
            head = file.read(4096)
        return any(marker.encode() in head for marker in markers)

    return ours


def read_text(path: Path) -> str:
    """Reads IR as editors save it: with a BOM, CRLF, or in UTF-16."""
    try:
        return decode_text(path.read_bytes(), str(path))
    except OSError as error:
        raise PasslabError(f"cannot read {path}: {error.strerror}") from None


def open_text(path: Path) -> IO[str]:
    """For a file of any size. Its lines end only at line feeds, as editors and `grep -n` count them."""
    try:
        with path.open("rb") as file:
            return path.open(encoding=json.detect_encoding(file.read(4)), errors="replace", newline="\n")
    except OSError as error:
        raise PasslabError(f"cannot read {path}: {error.strerror}") from None


def line_of(path: str, number: int) -> str:
    """Nothing, if there is no such line."""
    if not os.path.isfile(path) or number < 1:
        return ""
    with contextlib.suppress(PasslabError), open_text(Path(path)) as file:
        return COLOUR.sub("", next(itertools.islice(file, number - 1, None), "")).strip()
    return ""


def decode_text(data: bytes, name: str) -> str:
    text = data.decode(json.detect_encoding(data), errors="replace")
    if "\0" in text:
        raise PasslabError(f"{name} is not a text file")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Blobs:
    """A folder of byte strings named by their hash, so that equal contents are kept once."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    @classmethod
    def in_scratch(cls, scratch: Path) -> Blobs:
        return cls(scratch / "blobs")

    def put(self, data: bytes | bytearray | memoryview | str) -> str:
        data = data.encode() if isinstance(data, str) else data
        name = hashlib.sha256(data).hexdigest()
        if not self.path(name).exists():
            with replacing(self.path(name)) as draft:
                draft.write_bytes(data)
        return name

    def put_stream(self, stream: IO[bytes]) -> str:
        """For contents of any size."""
        checksum, unnamed = hashlib.sha256(), self.path(uuid.uuid4().hex)
        self.folder.mkdir(exist_ok=True)
        with unnamed.open("wb") as file:
            while piece := stream.read(1 << 20):
                checksum.update(piece)
                file.write(piece)
        return unnamed.replace(self.path(checksum.hexdigest())).name

    def path(self, name: str) -> Path:
        return self.folder / name

    def get(self, name: str) -> bytes:
        return self.path(name).read_bytes()

    def text(self, name: str) -> str:
        return self.get(name).decode(errors="replace")


class OutputFolder:
    """A folder of results. It lists what passlab wrote, so that a file the user made or edited is never replaced."""

    _LEDGER = ".passlab.json"

    def __init__(self, path: Path) -> None:
        self.path = path

    def _ledger(self) -> dict[str, list[str]]:
        try:
            return dict(json.loads((self.path / self._LEDGER).read_text())["files"])
        except (OSError, ValueError, KeyError, TypeError):
            return {}

    def claim(self, *names: str) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise PasslabError(f"{self.path} is not a folder")
        ledger = self._ledger()
        for name in names:
            claim(self.path / name, lambda path: _checksum(path.read_bytes()) in ledger.get(path.name, ()))

    def write(self, name: str, text: str) -> Path:
        self.claim(name)
        ledger = self._ledger()
        ledger[name] = [
            *ledger.get(name, [])[-1:],
            _checksum(text.encode(errors="replace")),
        ]  # Old or new may be there.
        write_file(self.path / self._LEDGER, json.dumps({"format": 1, "files": ledger}))
        write_file(self.path / name, text)
        return self.path / name

    def discard(self, name: str) -> None:
        """Removes what an earlier run left, so that it is not taken for part of this one."""
        self.claim(name)
        (self.path / name).unlink(missing_ok=True)


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
