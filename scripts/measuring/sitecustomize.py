"""Lets workers save their coverage. `scripts/coverage` puts this folder on PYTHONPATH.

passlab ends its workers with SIGKILL. Here each first gets a SIGTERM, on which coverage.py saves, and time to do so.
"""

import contextlib
import os
import select
import signal
from collections.abc import Callable
from typing import NoReturn

_SECONDS_TO_SAVE = 2  # One that is busy in the compiler never does.
_real_kill, _real_exit = os.kill, os._exit


def _with_notice(kill: Callable[[int, int], None]) -> Callable[[int, int], None]:
    def send(pid: int, number: int) -> None:
        if number != signal.SIGKILL or pid == os.getpid():
            kill(pid, number)
            return
        with open(os.pidfd_open(pid), "rb") as process:
            _real_kill(pid, signal.SIGTERM)
            select.select([process], [], [], _SECONDS_TO_SAVE)
        with contextlib.suppress(ProcessLookupError):
            kill(pid, number)

    return send


def _exit_undisturbed(status: int) -> NoReturn:
    """It is about to save in any case."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    _real_exit(status)


os.kill, os.killpg, os._exit = _with_notice(os.kill), _with_notice(os.killpg), _exit_undisturbed
