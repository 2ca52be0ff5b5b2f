"""Tells the user's frames from those of the machinery around them."""

from __future__ import annotations

import os
import sys
from types import FrameType

from passlab.model.launch import Location


def is_machinery(filename: str) -> bool:
    """Whether a frame belongs to passlab, Triton, torch, pytest or Python itself, and not to the user."""
    packages = (sys.modules[name].__file__ or "" for name in ("passlab", "triton", "torch") if name in sys.modules)
    if filename.startswith(("<", *(os.path.dirname(path) + os.sep for path in packages))):
        return True
    if any(f"-packages/{name}/" in filename for name in ("_pytest", "pytest", "pluggy")):
        return True
    return filename.startswith(os.path.dirname(os.__file__)) and "-packages" not in filename


def users_frame(frame: FrameType | None) -> FrameType | None:
    """That frame, or the nearest of its callers that is the user's."""
    while frame and is_machinery(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def caller() -> Location | None:
    frame = users_frame(sys._getframe(1))
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else None
