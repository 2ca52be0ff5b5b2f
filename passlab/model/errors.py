"""A compiler failure is a result. These exceptions mean that a job could not be done."""

from __future__ import annotations

import errno

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Error(Exception):
    """Whatever ends a command early. The command line prints it, and exits with its status."""

    exit_status = 2


class PasslabError(Error):
    """Misuse or a broken set-up. The message names the cause in a line or two."""


class NotBound(PasslabError):
    """The wheel has no binding for what is asked of it. A build of Triton may have that."""


class InternalError(Error):
    """A fault in passlab itself. It must never be shown as a compiler bug, nor as the user's mistake."""

    def __str__(self) -> str:
        return f"internal error in passlab (not a Triton bug): {self.args[0]}"


class DiskFull(Error):
    """It is no `PasslabError`, which a recipe may take for the fate of one cell or candidate, and go on.

    A `Lab` makes it one on its way out.
    """

    def __str__(self) -> str:
        return f"no space left on the disk: {self.args[0]}; `passlab clean` frees what passlab has kept"


def disk_full(error: BaseException | None) -> DiskFull | None:
    """The error as a `DiskFull`, if that is what it means."""
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return DiskFull(f"cannot write {error.filename}" if error.filename else "a write failed")
    return error if isinstance(error, DiskFull) else None


class Cancelled(Exception):
    """The workers were shut down while this job ran."""
