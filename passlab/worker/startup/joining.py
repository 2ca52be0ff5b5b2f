"""Waits until the process imports torch or Triton. Most that are started never do, and should not be slowed."""

from __future__ import annotations

import functools
import importlib
import json
import os
import sys
import sysconfig
from pathlib import Path
from typing import Any, Protocol

from passlab.worker.imports import when_imported


class Guest(Protocol):
    def hook_into_torch(self) -> None: ...

    def hook_into_triton(self) -> None: ...


def prepare(folder: str) -> None:
    """`folder` is that of a `model.meeting.Invitation`."""
    stored = json.loads(Path(folder, "invitation.json").read_bytes())
    fits = stored["abi"] == sysconfig.get_config_var("SOABI")
    if stored["site"] and fits:
        sys.path.insert(0, stored["site"])

    @functools.cache
    def guest() -> Guest:
        return _guest(stored)

    def hook_into_triton() -> None:
        if stored["site"] and not fits:
            raise ImportError(f"passlab has the chosen Triton for {stored['abi']}; install passlab in {sys.prefix}")
        guest().hook_into_triton()

    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    when_imported("torch", lambda: guest().hook_into_torch())
    when_imported("triton", hook_into_triton)


def _guest(stored: Any) -> Guest:
    from passlab.model.codec import decode
    from passlab.model.jobs import CaptureJob
    from passlab.model.meeting import Invitation

    invitation = decode(Invitation, stored)
    home = "capture.child" if isinstance(invitation.job, CaptureJob) else "execute.guest"
    return importlib.import_module(f"passlab.worker.{home}").Guest(invitation)
