"""Finds a FileCheck."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from passlab.toolchain import releases


def filecheck_command(package: Path) -> list[str]:
    """Wheels ship LLVM's from 3.4, and it can check any release's output. That in `package` is preferred."""
    installed = releases.installed_folder()
    cached = (releases.releases_folder() / version / "triton" for version in reversed(releases.cached()))
    for candidate in (package, *([installed] if installed else []), *cached):
        if os.access(candidate / "FileCheck", os.X_OK):
            return [str(candidate / "FileCheck")]
    return [sys.executable, "-m", "filecheck"]
