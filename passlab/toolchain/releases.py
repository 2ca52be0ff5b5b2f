"""Turns what the user wrote after `--triton` into toolchains."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from passlab.model.cell import Release, version_tuple
from passlab.model.errors import PasslabError

# The last patch of each minor release that passlab is tested with.
ALL = ("3.0.0", "3.1.0", "3.2.0", "3.3.1", "3.4.0", "3.5.1", "3.6.0", "3.7.1", "3.8.0", "3.9.0")
NEWEST = ALL[-1]


@dataclass(frozen=True)
class Toolchain:
    """With neither field, the release that is installed beside passlab."""

    version: str | None = None  # A release in passlab's cache,
    python: str | None = None  # or another Python with a Triton of its own.

    @property
    def site(self) -> Path | None:
        return releases_folder() / self.version if self.version else None


def cache_folder() -> Path:
    return Path(os.environ.get("PASSLAB_CACHE") or platformdirs.user_cache_dir("passlab")).absolute()


def releases_folder() -> Path:
    """Wheels are built for one Python, so each has a folder."""
    return cache_folder() / "releases" / str(sysconfig.get_config_var("SOABI"))


def cached() -> list[str]:
    return sorted((folder.parent.name for folder in releases_folder().glob("[0-9]*/triton")), key=version_tuple)


def installed_folder() -> Path | None:
    spec = importlib.util.find_spec("triton")
    return Path(spec.origin).parent if spec and spec.origin else None


def installed_version() -> str | None:
    """Read from the package's source: the parent never imports Triton."""
    folder = installed_folder()
    found = folder and re.search(r"""__version__ = ['"]([^'"]+)""", (folder / "__init__.py").read_text())
    return found[1] if found else None


def installed_release() -> str | None:
    """The installed version, if it is the index's wheel. Nightlies and builds from source have such numbers too."""
    folder, version = installed_folder(), installed_version()
    if folder is None:
        return None
    records = folder.parent.glob("*[Tt]riton*.dist-info/RECORD")  # Such as `pytorch_triton`, in the same folder.
    owners = [record.parent for record in records if re.search(rb"(?m)^triton/__init__\.py,", record.read_bytes())]
    if [owner.name for owner in owners] != [f"triton-{version}.dist-info"]:
        return None
    installer = owners[0] / "INSTALLER"
    is_rebuilt = installer.is_file() and installer.read_bytes().strip() == b"conda"
    return None if is_rebuilt or (owners[0] / "direct_url.json").exists() else version


def parse_version(text: str) -> str:
    """`3.3` means the last patch of 3.3."""
    if not re.fullmatch(r"v?\d+\.\d+(\.\d+([.a-z+][\w.+]*)?)?", text):
        raise PasslabError(f"unknown release {text!r}: give a version such as 3.2.0, `all`, or the path of a Python")
    version = text.removeprefix("v")
    if version_tuple(version) < (3,):
        raise PasslabError(f"unknown release {text!r}: passlab supports Triton {ALL[0]} and later")
    if version.count(".") == 1:
        return next((known for known in ALL if known.startswith(version + ".")), version + ".0")
    return version


def resolve(names: Sequence[str]) -> list[Toolchain]:
    if not names:
        if installed_version() is None:
            raise PasslabError(f"Triton is not installed in {sys.prefix}; name a release, as in --triton {NEWEST}")
        return [Toolchain() if installed_release() else Toolchain(python=sys.executable)]
    expanded = [each for name in names for each in (ALL if name == "all" else (name,))]
    return list(dict.fromkeys(map(_resolve_one, expanded)))


def toolchain_for(release: Release) -> Toolchain:
    return Toolchain(python=release.python) if release.python else _resolve_one(release.version)


def _resolve_one(name: str) -> Toolchain:
    if os.sep not in name and not name.startswith("python") and (name[0].isdigit() or not os.path.exists(name)):
        version = parse_version(name)
        return Toolchain() if version == installed_release() else Toolchain(version=version)
    path = Path(name).expanduser()
    found = shutil.which(path / "bin" / "python" if path.is_dir() else path.absolute() if os.sep in name else name)
    if found is None:
        raise PasslabError(f"{name} is not a Python: expected an executable, or the folder of a virtual environment")
    return Toolchain(python=os.path.abspath(found))  # Not resolved: a link is what selects a virtual environment.
