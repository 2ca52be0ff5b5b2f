"""Installs releases into the cache with pip, so that the user's index, proxy and certificates apply.

A release is unpacked beside its final place and renamed into it, under a lock. So a folder that exists is whole.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from passlab.model import scratch
from passlab.model.errors import PasslabError
from passlab.model.files import size_of
from passlab.model.transcript import Printed, ToolRan, Transcript
from passlab.toolchain.cache import Freed, remove_unused
from passlab.toolchain.progress import Progress
from passlab.toolchain.releases import releases_folder

_DRAFT = ".draft-"
_NO_ROOM = ("No space left", "Disk quota exceeded", "File too large")
_NO_NETWORK = r"NewConnectionError|ConnectTimeout|ReadTimeout|ProxyError|SSLError|Connection\w*Error|timed out"


class CannotFetch(PasslabError):
    def __init__(self, version: str, cause: str, advice: str = "") -> None:
        super().__init__(version, cause, advice)
        self.version, self.cause, self.advice = version, cause, advice

    def __str__(self) -> str:
        return "; ".join(filter(None, [f"cannot fetch Triton {self.version}: {self.cause}", self.advice]))


class Unavailable(CannotFetch):
    """The index has no wheel of that release for this Python."""


def ensure(version: str, progress: Progress = Progress(), transcript: Transcript | None = None) -> Path:
    home = releases_folder() / version
    if not (home / "triton").is_dir():
        prune_drafts()
        with _locked(home, progress) as draft:
            if not (home / "triton").is_dir():
                _fetch(version, draft, progress, transcript)
                shutil.rmtree(home, ignore_errors=True)
                (draft / "site").rename(home)
    return home


def remove(version: str) -> None:
    home = releases_folder() / version
    if not home.is_dir():
        raise PasslabError(f"Triton {version} is not in the cache; `passlab toolchain list` shows what is")
    if remove_unused([home], _remove_release).in_use:
        raise PasslabError(f"Triton {version} is in use by another passlab")


def prune_releases() -> Freed:
    """Removes those of every Python."""
    records = releases_folder().parent.glob("*/[0-9]*/triton-*.dist-info")
    return remove_unused({record.parent for record in records if not record.parent.is_symlink()}, _remove_release)


def _remove_release(home: Path) -> None:
    with _locked(home, Progress()) as draft:
        home.rename(draft / "site")


def prune_drafts() -> Freed:
    """Removes what installs that were killed have left."""
    drafts = releases_folder().parent.glob(f"*/{_DRAFT}[0-9]*")
    return remove_unused(drafts, lambda draft: shutil.rmtree(draft, ignore_errors=True))


@contextlib.contextmanager
def _locked(home: Path, progress: Progress) -> Iterator[Path]:
    """Yields an empty folder that only this process uses."""
    import filelock

    folder, version = home.parent, home.name
    draft = folder / f"{_DRAFT}{version}"
    lock = filelock.FileLock(folder / f".{version}.lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            progress.announce(f"waiting for another passlab to install Triton {version}")
            lock.acquire()
        try:
            shutil.rmtree(draft, ignore_errors=True)  # Left by an install that was killed.
            draft.mkdir()
            with scratch.held(draft):
                yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            lock.release()
    except OSError as error:
        raise PasslabError(f"cannot write to {folder}: {error.strerror}; PASSLAB_CACHE moves the cache") from None


def _fetch(version: str, draft: Path, progress: Progress, transcript: Transcript | None) -> None:
    flags = "--no-deps --no-compile --no-user --no-input --only-binary=:all: --disable-pip-version-check --retries=2"
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        *flags.split(),
        "--target",
        f"{draft}/site",
        f"triton=={version}",
    ]
    progress.announce(f"fetching Triton {version}")
    log = draft / "pip.log"
    with log.open("wb") as output:
        pip = subprocess.Popen(command, env=_environment(draft), stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        while pip.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                pip.wait(0.5)
            progress.say(f"fetching Triton {version}: {size_of(draft) >> 20} MB")
    finally:
        pip.kill()
        pip.wait()
    printed = log.read_text(errors="replace")
    if transcript:
        transcript(ToolRan(tuple(command), Printed(printed)))
    if pip.returncode or not (draft / "site" / "triton").is_dir():
        raise _explain(version, printed, shutil.disk_usage(draft).free)


def _environment(draft: Path) -> dict[str, str]:
    # A constraint pins the user's own Triton, which is not the one being installed.
    environment = {**os.environ, "TMPDIR": str(draft), "PIP_CONSTRAINT": os.devnull, "PIP_REQUIRE_VIRTUALENV": "0"}
    if index := os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"):
        environment.setdefault("PIP_INDEX_URL", index)
    return environment


def _explain(version: str, log: str, free: int) -> CannotFetch:
    if any(sign in log for sign in _NO_ROOM) or free < 1 << 20:
        return CannotFetch(
            version, f"no space left in {releases_folder()} (it takes up to 1.3 GB)", "see PASSLAB_CACHE"
        )
    if re.search(_NO_NETWORK, log):
        return CannotFetch(version, "the package index cannot be reached", "check the network and pip's settings")
    if listed := re.search(r"from versions: ([^)]*)", log):
        python = ".".join(map(str, sys.version_info[:2]))
        offered = ", ".join(each for each in listed[1].split(", ") if each[0] >= "3") or "none"
        return Unavailable(version, f"the index has no such release for Python {python} here (it has: {offered})")
    return CannotFetch(version, (log.strip().splitlines() or ["pip failed"])[-1])
