"""How the parent meets processes that it did not start: the children of a script, and the command of `passlab exec`.

They find a folder by their environment. It holds what they are to do, and a socket on which the parent listens.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import sysconfig
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from passlab.model.codec import encode
from passlab.model.jobs import CaptureJob, ExecJob
from passlab.model.wire import Channel

VARIABLE = "PASSLAB_STARTUP"
_STARTUP = Path(__file__).parent.parent / "worker" / "startup"


@dataclass(frozen=True)
class Invitation:
    folder: str  # Directly within the scratch folder.
    job: CaptureJob | ExecJob
    site: str | None  # The folder of the release, unless each Python is to use its own.
    abi: str  # Of the Python that this release is for.


def connect(folder: str) -> Channel:
    connection = socket.socket(socket.AF_UNIX)
    with address_in(folder) as address:
        connection.connect(address)
    return Channel(connection, Path(folder).parent)


def invite(folder: str, job: CaptureJob | ExecJob, site: str | None, environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that a process needs, beside that environment."""
    invitation = Invitation(folder, job, site, sysconfig.get_config_var("SOABI"))
    Path(folder, "invitation.json").write_text(json.dumps(encode(invitation)))
    return {
        VARIABLE: folder,
        "PYTHONPATH": os.pathsep.join(filter(None, (str(_STARTUP), environment.get("PYTHONPATH")))),
    }


def is_invited(environment: Mapping[str, str]) -> bool:
    return VARIABLE in environment and str(_STARTUP) in environment.get("PYTHONPATH", "").split(os.pathsep)


@contextlib.contextmanager
def address_in(folder: str) -> Iterator[str]:
    """A socket's path has at most 107 bytes, and the folder's may have more."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/socket"
    finally:
        os.close(descriptor)
